"""The manual's examples, run page by page in a scratch folder that holds a copy of examples/.

`sh` blocks must succeed. In a `console` block, the lines under each `$` must appear in its output, in order.
`python` blocks share a namespace. `rules` blocks must parse, and one with a title is saved under that name.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import treegen
from tests.support.places import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def run(command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-ec", command],
        env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=False,
    )


def replay(transcript):
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", transcript, re.MULTILINE):
        done = run(command)
        assert done.returncode < 2, done.stdout
        rest = done.stdout
        for piece in filter(None, map(str.strip, re.split(r"\n|\.\.\.", shown))):
            assert piece in rest, f"{command} did not print {piece!r}, but:\n{done.stdout}"
            rest = rest.partition(piece)[2]


@pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {}
    for language, title, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            Path(title).write_text(code, encoding="utf-8")
        if language == "rules":
            treegen.parse(code, page.name)
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "console":
            replay(code)
        elif language == "sh":
            done = run(code)
            assert done.returncode == 0, f"{code}\n{done.stdout}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_shows_what_its_first_command_builds(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    blocks = {language: code for language, _, code in reversed(BLOCK.findall(readme))}
    assert run(re.search(r"treegen build .*", blocks["shell"])[0]).returncode == 0
    assert blocks["rules"] in Path("build/model.rules").read_text(encoding="utf-8")
    assert blocks["sql"] == Path("build/model.sql").read_text(encoding="utf-8")
