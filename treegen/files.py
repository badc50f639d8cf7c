"""Writing files whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, BinaryIO

from treegen.errors import TreegenError

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_output(path: StrPath) -> Iterator[BinaryIO]:
    """Open a stream whose bytes replace `path` only if the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():
        # A device or a pipe cannot be replaced, only written to.
        with _naming(path), open(path, "wb") as stream:
            yield stream
        return
    refuse_read_only(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".treegen-{os.urandom(6).hex()}.tmp")
    try:
        with _naming(path, draft):
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def refuse_read_only(path: StrPath) -> None:
    """Raise an error for a file that is marked read-only, which a rename would replace all the same."""
    # The superuser has access to every file, so the mode is asked too.
    if Path(path).is_file() and not (os.access(path, os.W_OK) and os.stat(path).st_mode & 0o222):
        raise PermissionError(errno.EACCES, "the file is read-only", os.fspath(path))


@contextmanager
def _naming(path: StrPath, draft: Path | None = None) -> Iterator[None]:
    """Make a failed write name the user's file."""
    try:
        yield
    except OSError as error:
        if error.filename in (None, draft and str(draft)):
            error.filename = os.fspath(path)
        raise


def write_all(stream: IO[bytes], content: str | bytes) -> None:
    """Write all the content, text as UTF-8.

    Under `python -u`, standard output takes what fits on the disk and fails only at the next write.
    """
    rest = content.encode() if isinstance(content, str) else content
    while rest:
        rest = rest[stream.write(rest) :]


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write files, text as UTF-8, replacing none until all have been written."""
    with ExitStack() as stack:
        for path, content in contents.items():
            stream = stack.enter_context(atomic_output(path))
            write_all(stream, content)
            stream.flush()


def write_file(path: StrPath, text: str) -> None:
    write_files({Path(path): text})


def is_stdout(path: StrPath | None) -> bool:
    return path is None or os.fspath(path) == "-"


def refuse_rules_name(output: StrPath | None) -> None:
    """Raise if an output that is not rules is named like a rule file, which it would destroy."""
    if output is not None and Path(output).suffix.lower() == ".rules":
        raise TreegenError(
            f"{os.fspath(output)} is a rule file's name, and this command does not write rules"
        )


def same_file(first: StrPath, second: StrPath) -> bool:
    return Path(first).is_file() and Path(second).is_file() and os.path.samefile(first, second)
