import os
from pathlib import Path

import pytest
from hypothesis import settings

from nadirlab.inference.extras import NO_TELEMETRY

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

os.environ.update(WANDB_MODE="offline", HF_HUB_OFFLINE="1", MPLBACKEND="Agg")
os.environ.update(NO_TELEMETRY)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["NADIRLAB_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real samples, which is no part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NADIRLAB_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("real data is absent; set NADIRLAB_TEST_DATA")
    return folder
