"""`treegen lsp` starts with the flags that editors pass, and ends as the protocol says."""

import json
import os
import subprocess
import sys


def message(**fields):
    body = json.dumps({"jsonrpc": "2.0", **fields}).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def test_shutdown_and_exit_end_it_quietly():
    session = [
        message(id=1, method="initialize", params={"capabilities": {}, "processId": None, "rootUri": None}),
        message(id=2, method="shutdown"),
        message(method="exit"),
    ]
    command = [sys.executable, "-m", "treegen", "lsp", "--stdio", f"--clientProcessId={os.getpid()}"]
    done = subprocess.run(command, input=b"".join(session), capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.count(b'"result"') == 2
