"""The wall time of the commands other than `train`, start-up included, on one dataset."""

import subprocess
import tempfile
import time
from pathlib import Path

from sides import NADIRLAB, parser, run


def main():
    options = parser(__doc__)
    options.add_argument("--study", type=Path, required=True, help="finished, on this dataset")
    options.add_argument("--source", required=True, help="images for `predict`")
    arguments = options.parse_args()
    data, checkpoint = arguments.data, min(arguments.study.glob("runs/*/best.ckpt"))
    print("| Command | Seconds |\n|---|---|")
    for words in ("--help", "train --help", "train recipe.epocs=3", "predict scael=2"):
        began = time.perf_counter()
        subprocess.run([*NADIRLAB, *words.split()], capture_output=True)
        print(f"| `{words}` | {time.perf_counter() - began:.2f} |")
    with tempfile.TemporaryDirectory() as output:
        commands = {
            "audit": data,
            "evaluate": [*data, f"checkpoint={checkpoint}"],
            "score": [*data, f"detections={output}/detections.csv"],
            "predict": [f"checkpoint={checkpoint}", f"source={arguments.source}"],
            "report": [f"study={arguments.study}"],
            "export": [f"checkpoint={checkpoint}", "format=openvino"],
        }
        for name, settings in commands.items():
            seconds = run(*NADIRLAB, name, *settings, f"output={output}")
            print(f"| `{name}` | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
