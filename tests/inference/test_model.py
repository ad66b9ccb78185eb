import pytest

from nadirlab.errors import UserError
from nadirlab.inference.model import find_model


def test_a_run_stands_for_its_model_and_a_study_lists_its_runs(tmp_path):
    files = [tmp_path / "runs" / name / "best.ckpt" for name in ("a-seed0", "b-seed0")]
    for file in files:
        file.parent.mkdir(parents=True)
        file.touch()
        assert find_model(file.parent) == file
    with pytest.raises(UserError, match="Set checkpoint=") as refusal:
        find_model(tmp_path)
    assert str(refusal.value).splitlines()[1:] == [f"  {file}" for file in files]
