"""One seed of the eight-cell K-CBST study, against a float32 training for each cell in turn."""

import itertools
import tempfile
from pathlib import Path

from sides import parser, train


def main():
    options = parser(__doc__)
    options.add_argument("--epochs", type=int, default=2)
    arguments = options.parse_args()
    shared = ["budget=cpu", "recipe=fast", "seed=0", f"recipe.epochs={arguments.epochs}"]
    with tempfile.TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(i)) for i in itertools.count())
        study = train(arguments.data, next(folders), "+experiment=ablation_kcbst", "-m", *shared)
        plain = 0.0
        for swin, cbam, rule in itertools.product((False, True), (False, True), ("nms", "smooth")):
            cell = [f"model.modules.swin.enabled={swin}", f"model.modules.cbam.enabled={cbam}"]
            cell += [f"postprocess={rule}", "trainer.precision=32"]
            plain += train(arguments.data, next(folders), *shared, *cell)
    print(
        f"The study: {study:.0f} s. Eight trainings: {plain:.0f} s, {plain / study:.1f}× as long."
    )


if __name__ == "__main__":
    main()
