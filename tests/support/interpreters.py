"""Finding other versions of Python."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.places import absent


def find_python(version):
    """From TREEGEN_PYTHON_3_8 and the like, from the PATH, or from pyenv."""
    named = os.environ.get(f"TREEGEN_PYTHON_{version.replace('.', '_')}")
    installed = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    for python in filter(None, [named, shutil.which(f"python{version}"), *installed]):
        if subprocess.run([python, "--version"], capture_output=True, check=False).returncode == 0:
            return python
    return absent(f"Python {version} is not installed")
