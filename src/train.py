"""`python -m src.train` in a checkout is `nadirlab train`."""

import sys

from nadirlab.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
