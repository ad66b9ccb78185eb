import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from tests.data import made

from nadirlab.data.loading import load_dataset, load_split
from nadirlab.errors import UserError


@pytest.mark.parametrize("space", [" ", "_"])
@pytest.mark.parametrize("point_at", [".", "NWPU VHR-10 dataset"])
def test_untidy_lines_and_either_folder_spelling_read_alike(tmp_path, space, point_at):
    made.nwpu(tmp_path / "NWPU VHR-10 dataset", 3, space)
    split = load_split(made.settings("nwpu", tmp_path / point_at), "all")
    assert [made.rows(scene, split.classes) for scene in split.scenes] == [
        [("airplane", 10, 20, 40, 50)],
        [("ship", 10, 20, 40, 51)],
        [("storage tank", 10, 20, 40, 52)],
    ]


def test_negatives_are_background_and_never_take_a_positive_image_s_labels(tmp_path):
    made.image(made.nwpu(tmp_path, 3) / "negative image set" / "001.jpg")
    scenes = made.by_name(load_split(made.settings("nwpu", tmp_path), "all").scenes)
    assert scenes["negative_001"].objects.boxes.shape == (0, 4)
    assert len(load_split(made.settings("nwpu", tmp_path, negatives=False), "all").scenes) == 3
    folder = made.lists(tmp_path / "mine", test=["001", "negative image set/001.jpg"])
    listed = load_split(made.settings("nwpu", tmp_path, splits=folder), "test")
    assert made.names(listed.scenes) == ["001", "negative_001"]


@pytest.mark.parametrize(
    "line", ["(1,2),(3,4)", "(1,2),(nan,4),1", "(1,2),(3,4),11", "(1,2),(3,4),0"]
)
def test_a_bad_line_is_named_even_where_the_subset_leaves_it_out(tmp_path, line):
    made.write(made.nwpu(tmp_path) / "ground truth" / "007.txt", f"(1,2),(3,4),1\n\n{line}\n")
    with pytest.raises(UserError, match=r"007\.txt, line 3: .*Correct"):
        load_dataset(made.settings("nwpu", tmp_path, limit=1))


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    made.nwpu(tmp_path / "source" / "NWPU VHR-10 dataset", 6)
    shutil.make_archive(tmp_path / "site" / "nwpu", "zip", tmp_path / "source")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        md5 = hashlib.md5((tmp_path / "site" / "nwpu.zip").read_bytes()).hexdigest()
        url = f"http://127.0.0.1:{server.server_port}/nwpu.zip"
        yield made.settings("nwpu", tmp_path / "data", url=url, md5=md5, download=True)
        server.shutdown()


def test_download_happens_on_request_once_and_shows_its_terms(served, tmp_path, capsys):
    with pytest.raises(UserError, match=r"data\.download=true"):
        load_dataset({**served, "download": False})
    assert not (tmp_path / "data").exists()
    assert len(load_split(served, "all").scenes) == 6
    shown = capsys.readouterr().out
    assert served["md5"] in shown
    assert "CC BY-NC 4.0" in shown
    load_dataset(served)
    assert "Downloading" not in capsys.readouterr().out


def test_a_failed_download_leaves_nothing(served, tmp_path):
    with pytest.raises(UserError, match="checksum"):
        load_dataset({**served, "md5": "0" * 32})
    with pytest.raises(UserError, match="404"):
        load_dataset({**served, "url": served["url"] + ".gone"})
    assert not [path for path in (tmp_path / "data").iterdir() if path.is_dir()]
