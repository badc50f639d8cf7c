"""Running the `treegen` command as a user does."""

import subprocess
import sys


def treegen(*arguments, cwd=None, stdin="", expect=0):
    command = [sys.executable, "-m", "treegen", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, encoding="utf-8", check=False)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stdout + done.stderr
    return done
