"""`check`'s findings on a text, from a process of their own.

A search can take seconds of pure Python. In a thread it would slow every click, and could not be stopped.
"""

import json
import os
import subprocess
import sys
import threading
from typing import Any

from treegen.analysis.check import check
from treegen.errors import TreegenError
from treegen.rules.diagnostics import Diagnostic, Source
from treegen.rules.syntax.parser import parse_program


def finding(found: Diagnostic) -> dict[str, Any]:
    """Give a diagnostic as the page takes it."""
    keys = ("severity", "message", "fix", "code", "line", "column", "end_line", "end_column")
    fields = {key: getattr(found, key) for key in keys}
    return fields | {"fix": "press Recount"} if found.code == "stale-counts" else fields


class Checker:
    """Checks one text at a time. A newer text stops the check of an older one."""

    def __init__(self) -> None:
        self._wanted: str | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        """Guards the two above."""
        self._turn = threading.Lock()
        self._found: dict[str, list[dict[str, Any]]] = {}

    def findings(self, text: str) -> list[dict[str, Any]] | None:
        """Wait for the findings on a text that parses. None if a newer text came first."""
        self.want(text)
        with self._turn:
            if text not in self._found and (found := self._run(text)) is not None:
                self._found = {text: found}
            return self._found.get(text)

    def want(self, text: str | None) -> None:
        """Stop the check of any other text."""
        with self._lock:
            if self._wanted != text and self._process is not None:
                self._process.kill()
                self._process = None
            self._wanted = text

    def _run(self, text: str) -> list[dict[str, Any]] | None:
        with self._lock:
            if self._wanted != text:
                return None
            process = self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # A first Ctrl-C only warns, and must not end the check.
            )
        reply, _ = process.communicate(text.encode())
        if self._process is None:
            return None
        if process.returncode:
            raise TreegenError("the check failed; run `treegen check` on the saved file to see why")
        found: list[dict[str, Any]] = json.loads(reply)
        return found


def _check_standard_input() -> None:
    source = Source("<editor>", sys.stdin.buffer.read().decode())
    json.dump(list(map(finding, check(parse_program(source.text, source.name), source))), sys.stdout)


if __name__ == "__main__":
    _check_standard_input()
