"""The summary run is read back from its offline file; the workspace goes to a local mock."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from tests.study.made_up import FACTORIAL, make_study, noisy

from nadirlab.cli.main import main
from nadirlab.study import dashboard, summary
from nadirlab.study.analysis import Analysis

NAME = 'it\'s "my" study'


class MockServer(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        if self.server.down:
            return self.send_error(503)
        reply = {"data": {"viewer": {"id": "1", "entity": "lab", "username": "lab"}}}
        if "upsertView" in request["query"]:
            view = {"id": "2", "name": request["variables"]["name"]}
            reply = {"data": {"upsertView": {"view": view, "inserted": True}}}
            if request["variables"]["projectName"] == "absent":
                reply = {"errors": [{"message": "project not found"}]}
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), MockServer) as mock:
        mock.requests, mock.down = [], False
        threading.Thread(target=mock.serve_forever, args=(0.05,), daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def python(server, tmp_path):
    """Runs Python as a user with an empty home folder, whose W&B server is the mock."""

    def run(*arguments, **variables):
        env = {k: v for k, v in os.environ.items() if not k.startswith(("WANDB", "NETRC", "XDG"))}
        env |= {"HOME": str(tmp_path), "WANDB_BASE_URL": f"http://127.0.0.1:{server.server_port}"}
        return subprocess.run(
            [sys.executable, *arguments],
            env=env | variables,
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=100,
        )

    return run


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path / "study", noisy(FACTORIAL, 3), FACTORIAL, name=NAME)


def build_dashboard(python, *settings, **variables):
    command = "from nadirlab.cli.main import main; main()"
    return python("-c", command, "dashboard", "study=study", *settings, **variables)


def test_without_a_login_the_summary_is_kept_offline(study, python, server):
    script = (
        "from pathlib import Path; from nadirlab.study.summary import log_summary\n"
        "log_summary(Path('study'), {'project': 'trial', 'entity': None, 'mode': 'auto'})"
    )
    assert python("-c", script).stderr == ""
    assert server.requests == []

    (file,) = study.glob("wandb/offline-run-*/*.wandb")
    inspect = "-m", "wandb", "leet", "inspect", "--json", str(file)
    lines = python(*inspect, WANDB_ERROR_REPORTING="false").stdout.splitlines()
    records = {record["type"]: record[record["type"]] for record in map(json.loads, lines)}
    assert (records["run"]["run_group"], records["run"]["job_type"]) == (NAME, "summary")
    assert not records["exit"].get("exit_code")
    logged = records["history"]["item"]
    for plot in ("forest", "seeds", "curves"):
        assert logged[f"plots/{plot}.format"] == "png"

    def table(name):
        return json.loads((file.parent / "files" / logged[f"tables/{name}.path"]).read_bytes())

    assert table("verdicts")["data"][0][0] == "swin helps"
    first = dict(zip(table("comparisons")["columns"], table("comparisons")["data"][0], strict=True))
    assert first["p_holm"] == Analysis.load(study).comparisons[0].test.p_holm
    assert len(table("results")["data"]) == 8 * 3 * 2 * 4


def test_a_failure_at_wandb_does_not_fail_the_study(study, monkeypatch, capsys):
    def refuse(**settings):
        raise ConnectionError("no route")

    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setattr("wandb.init", refuse)
    summary.log_summary(study, {"project": "trial", "entity": None, "mode": "offline"})
    assert "no route" in capsys.readouterr().err


def test_an_outage_leaves_a_training_whole_and_its_log_offline(python, server, tmp_path):
    server.down = True
    script = (
        "from nadirlab.study import tracking; tracking.PATIENCE_S = 2\n"
        "from nadirlab.cli.main import main; main()"
    )
    settings = ["budget=smoke", "data=generated", "data.limit=8", "recipe.epochs=1", "output=out"]
    result = python("-c", script, "train", *settings, WANDB_API_KEY="0" * 40)
    assert result.returncode == 0 and server.requests and "W&B failed" in result.stderr
    assert (tmp_path / "out" / "results.csv").exists()
    assert len(list(tmp_path.glob("out/wandb/offline-run-*/*.wandb"))) == 2  # run and summary


def test_the_workspace_shows_the_study_by_variant(study, python, server, tmp_path):
    done = build_dashboard(python, WANDB_API_KEY="0" * 40)
    assert done.returncode == 0, done.stderr
    (saved,) = [r["variables"] for r in server.requests if "upsertView" in r["query"]]
    assert (saved["entityName"], saved["projectName"]) == ("lab", "nadirlab")
    section = json.loads(saved["spec"])["section"]
    (runs,) = section["runSets"]
    assert [f["value"] for f in runs["filters"]["filters"]] == [NAME]
    assert runs["grouping"] == [{"section": "config", "name": "variant.value"}]
    for key in ("tables/verdicts", "plots/forest", "test/map50", "val/map50", "train/loss"):
        assert key in json.dumps(section["panelBankConfig"])
    address = (tmp_path / "outputs/dashboard/workspace.txt").read_text()
    assert "/lab/nadirlab?nw=" in address
    assert address in done.stdout


def test_a_refused_workspace_is_a_plain_error(study, python):
    done = build_dashboard(python, "project=absent", WANDB_API_KEY="0" * 40)
    assert done.returncode == 1
    assert "project not found" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_dashboard_without_a_login_says_so_and_sends_nothing(study, python, server):
    done = build_dashboard(python)
    assert done.returncode == 1
    assert "Run `wandb login`" in done.stderr
    assert server.requests == []


def test_a_dashboard_without_its_extra_names_it(study, monkeypatch):
    monkeypatch.setattr(dashboard, "find_spec", lambda name: None)
    with pytest.raises(SystemExit, match=r"nadirlab\[dashboards\]"):
        main(["dashboard", f"study={study}"])
