"""The README's commands and the API page's example, run as they are written."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from hpcvp.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def hpcvp_lines(page):
    lines = "".join(block for language in ("sh", "bash", "console", "") for block in blocks(page, language))
    return [
        shlex.split(line, comments=True) for line in re.findall(r"^(?:\$ )?hpcvp .*", lines.replace("\\\n", ""), re.M)
    ]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_readmes_commands(checkout):
    lines = hpcvp_lines(ROOT / "README.md")
    for words in lines:
        done = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
    assert len(lines) >= 4
    assert list(checkout.glob("results/*/report.html"))


def test_the_api_pages_example(checkout):
    exec(blocks(ROOT / "docs/api.md", "python")[0], {})
    assert (checkout / "results/api/posterior.h5").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_options_exist(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
    for words in hpcvp_lines(page):
        command, *rest = words[words.index("hpcvp") + 1 :]
        owners = [command, "run", "catalogue"] if command == "submit" else [command]
        known = {name for owner in owners for parameter in COMMANDS[owner].params for name in parameter.opts}
        assert {word.split("=")[0] for word in rest if word.startswith("--")} <= known | {"--help"}, words


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_complete(name):
    assert COMMANDS[name].help
    assert [parameter.name for parameter in COMMANDS[name].params if not parameter.help] == []
