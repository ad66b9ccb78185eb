"""The wall time of the commands other than `train`, start-up included, on one dataset.

The models have had ten steps, so they give far more detections than a good one would.
"""

import subprocess
import tempfile
import time
from pathlib import Path

from sides import NADIRLAB, parser, run, train

from nadirlab.cli.settings import compose, plain
from nadirlab.data.loading import load_split

STUDY = ["+experiment=ablation_kcbst", "-m", "variant=baseline", "seed=0,1", "recipe=fast"]
STUDY += ["budget=cpu", "recipe.image_size=256", "trainer.max_steps=10"]


def main():
    data = parser(__doc__).parse_args().data
    print("| Command | Seconds |\n|---|---|")
    for words in ("--help", "train --help", "train recipe.epocs=3", "predict scael=2"):
        began = time.perf_counter()
        subprocess.run([*NADIRLAB, *words.split()], capture_output=True)
        print(f"| `{words}` | {time.perf_counter() - began:.2f} |")
    with tempfile.TemporaryDirectory() as output:
        study = Path(output, "study")
        train(data, study, *STUDY)
        print(f"| `train`, finished | {train(data, study, *STUDY):.1f} |")
        checkpoint = f"checkpoint={min(study.glob('runs/*/best.ckpt'))}"
        scenes = load_split(plain(compose("audit", data).data), "report").scenes
        commands = {
            "audit": data,
            "evaluate": [*data, checkpoint],
            "score": [*data, f"detections={output}/detections.csv"],
            "predict": [checkpoint, f"source={scenes[0].path.parent}"],
            "report": [f"study={study}"],
            "export": [checkpoint, "format=openvino"],
        }
        for name, settings in commands.items():
            seconds = run(*NADIRLAB, name, *settings, f"output={output}")
            print(f"| `{name}` | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
