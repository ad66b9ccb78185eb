"""The manual's commands, examples and links."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from tests.commands import rows

from nadirlab.cli.main import main
from nadirlab.cli.settings import compose

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("exp*/*/*.md"))]
BLOCK = re.compile(r"^```\w*\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(r"^(?:\S+=\S+ )?(?:nadirlab |python -m src\.)(.*)", re.M)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def unpack(page, folder):
    """Write the page's example files, which begin with their names, and list its commands."""
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    for block in blocks:
        if name := re.match(r"# (\w+\.(?:py|yaml))", block):
            (folder / name[1]).write_text(block, encoding="utf-8")
    text = "\n".join(blocks).replace("\\\n", " ")
    return [shlex.split(line, comments=True) for line in COMMAND.findall(text)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.delitem(sys.modules, "gate", raising=False)
    return tmp_path


@each_page
def test_every_command_has_valid_settings(page, folder, capsys):
    for command, *settings in unpack(page, folder):
        if command == "train":
            main([command, *settings, "--cfg"])
            assert "recipe:" in capsys.readouterr().out
        elif "--help" not in settings:
            assert compose(command, settings).output


@each_page
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_a_named_study_folder_is_where_a_documented_command_writes(folder, capsys):
    commands = [command for page in PAGES for command in unpack(page, folder)]
    for command in commands:
        if command[0] == "train":
            main([*command, "--cfg"])
    written = re.findall(r"^output: (.*)", capsys.readouterr().out, re.M)
    named = re.findall(r"study=(outputs/\S+)", " ".join(map(" ".join, commands)))
    assert named and set(named) <= set(written)


def test_the_readme_shows_the_recorded_table():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    table = re.search(r"^\| Variant .*?\n\n", readme, re.M | re.S)[0]
    assert table in (ROOT / "experiments/ablation_kcbst/table.md").read_text(encoding="utf-8")


@pytest.mark.smoke
def test_the_examples_of_models_run_as_written(folder):
    for command in unpack(ROOT / "docs" / "models.md", folder):
        main(command)
    assert len(list(folder.glob("outputs/*/runs/*/best.ckpt"))) == 2


@pytest.mark.smoke
def test_the_examples_of_extending_run_as_written(folder, capsys):
    for command in unpack(ROOT / "docs" / "extending.md", folder):
        main(command)
    compared = rows(folder / "outputs" / "gates-generated-smoke" / "comparisons.csv")
    assert {(row["variant"], row["n"]) for row in compared} == {("gate", "3"), ("se", "3")}
    assert capsys.readouterr().out.count("waiting") == 15
