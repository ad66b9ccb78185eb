"""One dataset layout a file. Each has `read(root, ...) -> Listing`, named in conf/data."""
