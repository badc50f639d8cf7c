"""The hidden file in which a folder keeps the checksums of the files that commands wrote there.

It stands apart from them because an export must be exactly what the API gives, and a table has no comments.
Each line has a file's name and checksum and, for a model, the path and checksum of each of its sources.
"""

import json
import os
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from treegen.files import write_file

MANIFEST = ".treegen.manifest"


class SourceFile(NamedTuple):
    """A file that a model was made from. For any other source, such as a query, both fields are empty."""

    path: str = ""
    """Relative to the manifest's folder, or absolute."""
    checksum: str = ""

    def is_unchanged(self, folder: Path) -> bool:
        file = folder / self.path
        return file.is_file() and file_checksum(file) == self.checksum


class Entry(NamedTuple):
    """What the manifest holds about one file."""

    checksum: str
    sources: tuple[SourceFile, ...] = ()
    """Only a model has any."""


def file_checksum(path: Path) -> str:
    """Return the file's CRC-32, which costs a large table little.

    Line ends do not count, since a checkout changes them.
    """
    checksum = 0
    with path.open("rb") as stream:
        while chunk := stream.read(2**20):
            checksum = zlib.crc32(chunk.replace(b"\r", b""), checksum)
    return f"{checksum:08x}"


def entries(folder: Path) -> dict[str, Entry]:
    """Read a folder's manifest, by file name. One that cannot be read vouches for nothing."""
    try:
        listed = json.loads((folder / MANIFEST).read_bytes())
        return {name: _entry(*map(str, fields)) for name, fields in listed.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def _entry(checksum: str, *sources: str) -> Entry:
    pairs = zip_longest(sources[::2], sources[1::2], fillvalue="")
    return Entry(checksum, tuple(SourceFile(*pair) for pair in pairs))


def record(folder: Path, sources: Mapping[str, Sequence[SourceFile]]) -> None:
    """Enter these files of the folder as they are now, and forget those that are gone."""
    # In a shared folder such as /tmp the manifest may be another user's. The files are written all the same.
    with suppress(OSError):
        new = {name: Entry(file_checksum(folder / name), tuple(sources[name])) for name in sources}
        with _locked(folder):
            lines = [
                f"  {json.dumps(name)}: {json.dumps([entry.checksum, *chain(*entry.sources)])}"
                for name, entry in sorted((entries(folder) | new).items())
                if os.path.exists(folder / name)
            ]
            write_file(folder / MANIFEST, "{\n" + ",\n".join(lines) + "\n}\n")


def relative_path(path: Path, folder: Path) -> str:
    path = path.resolve()
    return Path(os.path.relpath(path, folder) if path.anchor == folder.anchor else path).as_posix()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock the folder, so that commands which run side by side do not drop each other's entries."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
