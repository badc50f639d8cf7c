"""`treegen edit` in the terminal: starting, refusing to, and ending."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.commands import treegen
from tests.web.editors import LOANS, POLICY, Client
from treegen.web.server import listening

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


@contextmanager
def running(*arguments):
    command = [sys.executable, "-m", "treegen", "edit", *map(str, arguments), "--no-browser"]
    # Under `nohup` the editor would inherit an ignored hang-up.
    usual = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGHUP, usual)
    with process:
        try:
            client = Client(process.stdout.readline().strip())
            assert any("Ctrl-C" in line for line in process.stderr)
            yield process, client
        finally:
            process.kill()


@pytest.mark.slow
def test_ctrl_c_ends_a_saved_session_at_once(path):
    with running(path, LOANS, "--holdout", LOANS, "--positive", "good") as (process, client):
        assert (client.state["measure"]["name"], client.state["has_holdout"]) == ("Rate of good", True)
        process.send_signal(signal.SIGINT)
        assert (*process.communicate(timeout=20), process.returncode) == ("", "", 0)


@pytest.mark.slow
def test_ctrl_c_first_warns_of_unsaved_work_and_then_prints_it(path):
    with running(path, LOANS) as (process, client):
        client.call("prune", node="2")
        process.send_signal(signal.SIGINT)
        assert "unsaved work" in process.stderr.readline() + process.stderr.readline()
        assert Client(client.address).text == client.text
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=20)[0], process.returncode) == (client.text, 130)
    assert path.read_text() == POLICY


@pytest.mark.slow
def test_a_request_to_end_prints_a_version_that_was_set_aside(path):
    with running(path, LOANS) as (process, client):
        path.write_text(theirs := POLICY + "# Theirs.\n")
        client.save(replaces_theirs=True)
        process.terminate()
        printed, said = process.communicate(timeout=20)
    assert (printed, said) == (theirs, "The version that you replaced is in no file. Here it is:\n")


@pytest.mark.slow
def test_a_closed_terminal_leaves_the_editor_running_until_its_work_is_saved(path):
    with running(path, LOANS) as (process, client):
        client.call("prune", node="2")
        process.stdout.close()
        process.stderr.close()
        process.send_signal(signal.SIGHUP)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        client.save()
        assert process.wait(20) == 0
    assert path.read_text() == client.text


def test_a_busy_port_is_named(path):
    with listening(0) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is in use" in treegen("edit", path, LOANS, "--port", port, expect=2).stderr


def test_without_the_extra_it_says_what_to_install(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "pip install starlette uvicorn" in treegen("edit", path, LOANS, expect=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["new.rules", LOANS], "name the column to predict with --target COL"),
        (["new.rules", LOANS, "--target", "statsu"], "status"),
        (["absent/new.rules", LOANS, "--target", "status"], "no folder absent"),
        (["new.xlsx", LOANS, "--target", "status"], "ends in .rules or .json"),
        ([".", LOANS], "no plain file"),
        ([LOANS, "policy.rules"], "this is not a rule file"),
        (["policy.rules", "absent.csv"], "absent.csv"),
        (["policy.rules", LOANS, "--holdout", "absent.csv"], "absent.csv"),
        (["policy.rules", LOANS, "--positive", "ugly"], "not among the labels"),
    ],
)
def test_what_cannot_be_edited_is_refused_before_the_server_starts(path, arguments, message):
    done = treegen("edit", *arguments, "--no-browser", cwd=path.parent, expect=2)
    assert message in done.stderr
    assert not done.stdout
