import csv

import pytest
from tests.inference.planted import spotter

from nadirlab.cli.main import main


@pytest.fixture
def predict(tmp_path, monkeypatch):
    """Runs the command with the stand-in network, into tmp_path/out, and returns the CSV's rows."""

    def predict(source, *words, model=None):
        monkeypatch.setattr(
            "nadirlab.inference.predictor.load_model", lambda *_: model or spotter()
        )
        main(["predict", "checkpoint=-", f"source={source}", f"output={tmp_path / 'out'}", *words])
        with (tmp_path / "out" / "detections.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.reader(file))[1:]

    return predict
