"""Writing files whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, BinaryIO

from treegen.errors import TreegenError

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_output(path: StrPath) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` only if the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():
        # A device or a pipe cannot be replaced, only written to.
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".treegen-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_all(stream: IO[bytes], text: str) -> None:
    """Under `python -u`, standard output takes what fits on the disk and fails only at the next write."""
    rest = text.encode()
    while rest:
        rest = rest[stream.write(rest) :]


def write_files(texts: Mapping[Path, str]) -> None:
    """Write UTF-8 files, replacing none until all have been written."""
    with ExitStack() as stack:
        for path, text in texts.items():
            stream = stack.enter_context(atomic_output(path))
            stream.write(text.encode())
            stream.flush()


def write_file(path: StrPath, text: str) -> None:
    write_files({Path(path): text})


def is_stdout(path: StrPath | None) -> bool:
    return path is None or os.fspath(path) == "-"


def refuse_rules_name(output: StrPath | None) -> None:
    """For an output that is not rules, and so would destroy a rule file of that name."""
    if output is not None and Path(output).suffix.lower() == ".rules":
        raise TreegenError(
            f"{os.fspath(output)} is a rule file's name, and this command does not write rules"
        )


def same_file(first: StrPath, second: StrPath) -> bool:
    return Path(first).is_file() and Path(second).is_file() and os.path.samefile(first, second)


def refuse_overwriting(output: StrPath | None, *inputs: StrPath | None) -> None:
    for source in inputs:
        if output is not None and source is not None and same_file(output, source):
            raise TreegenError(f"{os.fspath(output)} is also an input; choose another output path")
