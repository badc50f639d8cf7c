"""The manual's examples, run page by page in a scratch folder that holds a copy of examples/.

`sh` blocks must succeed. In a `console` block, the lines under each `$` must appear in its output, in order,
and the command must succeed unless it ends in a comment such as `# exit 1`.
`python` blocks share a namespace. `rules` blocks must parse, and one with a title is saved under that name.
An example may give no warning that its page does not show.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import treegen
from tests.support.commands import run_in_process
from tests.support.places import EXAMPLES, ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
FIRST_COMMAND = re.search(r"treegen build .*", (ROOT / "README.md").read_text(encoding="utf-8"))[0]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
WARNING = re.compile(r"^warning: ", re.MULTILINE)


def run(command):
    """The result of one shell command, with both streams in `stdout`."""
    # `head` would hide the exit code, or change it by closing the pipe.
    command, count = re.fullmatch(r"(.*?)(?: 2>&1)?(?: \| head -(\d+))?", command, re.DOTALL).groups()
    if command.startswith("treegen ") and not re.search(r"[|<>&;$*]", command):
        done = run_in_process(shlex.split(command.replace("\\\n", ""), comments=True)[1:], merge_stderr=True)
    else:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", command],
            env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
    if count:
        done.stdout = "".join(done.stdout.splitlines(keepends=True)[: int(count)])
    return done


def run_script(script):
    """Command by command where they share no state, so that most run in this process."""
    commands = re.findall(r"^((?:.*\\\n)*.+)$", script, re.MULTILINE)
    for command in commands if all(each.startswith("treegen ") for each in commands) else [script]:
        done = run(command)
        assert done.returncode == 0, f"{command}\n{done.stdout}"
        assert not WARNING.findall(done.stdout), f"{command}\n{done.stdout}"


def replay(transcript):
    for line, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", transcript, re.MULTILINE):
        command, _, code = line.partition("  # exit ")
        done = run(command)
        assert done.returncode == int(code or 0), f"{command}  # exit {done.returncode}\n{done.stdout}"
        assert len(WARNING.findall(done.stdout)) == len(WARNING.findall(shown)), f"{command}\n{done.stdout}"
        rest = done.stdout
        for piece in filter(None, map(str.strip, re.split(r"\n|\.\.\.", shown))):
            assert piece in rest, f"{command} did not print {piece!r}, but:\n{done.stdout}"
            rest = rest.partition(piece)[2]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {}
    # An earlier page's export of the same name would be found instead.
    for name in ("predict", "release", "release.predict", "model", "model.predict"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    if page.name == "README.md":
        run_script(FIRST_COMMAND)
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
            run_script(code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_shows_what_its_first_command_builds(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    blocks = {language: code for language, _, code in reversed(BLOCK.findall(readme))}
    assert run(FIRST_COMMAND).returncode == 0
    assert blocks["rules"] in Path("model/model.rules").read_text(encoding="utf-8")
    assert blocks["sql"] == Path("model/model.sql").read_text(encoding="utf-8")
