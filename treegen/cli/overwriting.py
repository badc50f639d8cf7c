"""Deciding whether a command may replace a file. Every command writes through a `Destination`.

Without --force, a file must be as treegen wrote it. A model must also be the one that the command renews, or
one that can be made again. docs/commands.md states the rule for users.
"""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Annotated, Any, TypeAlias, TypeVar

import typer

from treegen.cli import manifest
from treegen.cli.console import deliver
from treegen.errors import TreegenError
from treegen.files import is_stdout, refuse_read_only, refuse_rules_name, write_files
from treegen.model import Model, load
from treegen.model.exporting import file_text
from treegen.rules.stamp import Origin, is_stamped, unstamped
from treegen.tables.options import ExternalTable

T = TypeVar("T")
Inputs: TypeAlias = Iterable[Path | ExternalTable | None]
ForceFlag = Annotated[
    bool, typer.Option("--force", help="Overwrite a file that has been edited, or is not treegen's own.")
]

_BINARY_SUFFIXES = {
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq"),
    *(".docx", ".pdf", ".png", ".jpg", ".jpeg", ".gz", ".zip"),
}


class Destination:
    """Where one result goes. None and `-` are standard output; among the `inputs`, `-` is standard input."""

    def __init__(self, path: Path | None, force: bool, inputs: Inputs) -> None:
        self.path = None if is_stdout(path) else path
        self.force = force
        self.sources: list[manifest.SourceFile] = []
        if self.path is not None:
            refuse_read_only(self.path)
        written = _regular_file(self.path or sys.stdout)
        for table in inputs:
            file = table.file if isinstance(table, ExternalTable) else table
            read = _regular_file(sys.stdin if str(file) == "-" else file)
            if written and read and os.path.samestat(written, read):
                raise TreegenError(f"{self.path or file} is also an input; choose another output path")

    def check(self, content: str | bytes | None = None) -> None:
        """Refuse to go on if something would be lost. A command that works for long also calls this first."""
        if not self.force and (objection := self.objection(content)):
            raise TreegenError(
                f"{self.path} {objection}\n"
                "    to keep it: choose another output path\n"
                "    to discard it: add --force"
            )

    def objection(self, content: str | bytes | None = None) -> str | None:
        """Say why `content` may not replace the file, as the rest of a sentence that starts with its name."""
        file = self._file()
        if file is None or not (size := file.stat().st_size):
            return None
        new = content.encode() if isinstance(content, str) else content
        if new is not None and len(new) == size and file.read_bytes() == new:
            return None
        return self._objection_to_replacing(file)

    def write(self, content: str | bytes) -> None:
        write_together({self: content})

    def _file(self) -> Path | None:
        """Return the regular file behind any links. A device or a pipe holds nothing to lose."""
        return self.path.resolve() if self.path is not None and self.path.is_file() else None

    def _objection_to_replacing(self, file: Path) -> str | None:
        entry = manifest.entries(file.parent).get(file.name)
        if entry is not None and entry.sources:
            return "holds a model, and would be overwritten"
        return _objection_to_entry(file, entry)

    def _is_recorded(self) -> bool:
        """Whether the file enters the manifest once it is written."""
        return True


class ExportFile(Destination):
    """An export or a report, whose name should end in `suffix`."""

    def __init__(self, path: Path | None, force: bool, inputs: Inputs, suffix: str) -> None:
        super().__init__(path, force, inputs)
        refuse_rules_name(self.path)
        _refuse_binary_name(self.path, suffix)


class TableFile(Destination):
    """Rows that the caller streams to `path`."""

    def __init__(self, path: Path | None, force: bool, inputs: Inputs) -> None:
        super().__init__(path, force, inputs)
        refuse_rules_name(self.path)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Check the file before the block writes it, and enter it in the manifest afterwards."""
        self.check()
        yield
        _record([self])

    def checked_after(self, batches: Iterable[T]) -> Iterator[T]:
        """Yield the batches, and then check the file again, as it may have been edited meanwhile."""
        yield from batches
        self.check()


class ModelFile(Destination):
    """Rules or their JSON, which may be a person's only copy.

    Args:
        inputs: What the command reads, other than `source`.
        origin: For a command that learns or imports a model.
        source: For a command that makes a model from other rules: their file, which may be `path` itself.
    """

    def __init__(
        self,
        path: Path | None,
        force: bool,
        inputs: Inputs,
        *,
        origin: Origin | None = None,
        source: Path | None = None,
    ) -> None:
        tables = [table for table in inputs if table is not None]
        super().__init__(path, force, tables)
        _refuse_binary_name(self.path, ".rules")
        self._origin = origin
        self._new: Model | None = None
        self._revised: Model | None = None
        self._is_revision = False
        if self.path is not None:
            # Taken now, since a source may change while the command runs.
            folder = self.path.resolve().parent
            self.sources = [_source_file(table, folder) for table in tables]
            if source is not None:
                # Relative, so that the next version is known for one wherever the project is checked out.
                rules = _source_file(source, folder)._replace(path=manifest.relative_path(source, folder))
                self.sources.insert(0, rules)

    def expect(self, model: Model) -> None:
        """Say what the new model is. Until then, `check` takes it for the next version of the old one."""
        self._new = model
        # Other commands take `--output` for one of these, and it is also the long form of `-o`.
        if str(self.path) in self._new.outputs and self.path is not None and not self.path.suffix:
            raise TreegenError(
                f"{self.path} is an output of the model; name a file, such as {self.path}.rules"
            )

    def revise(self, model: Model) -> None:
        """Say that the new model keeps all of `model`, so that a file which holds just that may go."""
        self._revised = model
        self._is_revision = self._holds(model)

    def old_model(self) -> Model | None:
        """Load the model that the file holds now, if it holds one."""
        file = self._file()
        try:
            return None if file is None else load(file)
        except TreegenError:
            return None

    def write_model(self, model: Model) -> None:
        self.expect(model)
        self.write(file_text(model, self.path))

    def _objection_to_replacing(self, file: Path) -> str | None:
        if self._revised is not None and self._holds(self._revised):
            return None
        entry = manifest.entries(file.parent).get(file.name)
        if self._origin is not None:
            return self._objection_to_training(file, entry, self._origin)
        objection = _objection_to_entry(file, entry)
        if objection is not None or entry is None:
            return objection
        if self._has_source_of(entry) and self.sources[0].path != file.name:
            old, new = self.old_model(), self._new
            if old is None or new is None or old.outputs == new.outputs or _share_an_input(old, new):
                return None
        return _objection_to_sources(file, entry)

    def _has_source_of(self, entry: manifest.Entry | None) -> bool:
        return entry is not None and bool(entry.sources) and entry.sources[0].path == self.sources[0].path

    def _objection_to_training(self, file: Path, entry: manifest.Entry | None, origin: Origin) -> str | None:
        """Judge the file for a command that learns or imports, by the checksum comment in the file itself."""
        old = self.old_model()
        if old is None or old.source is None or not is_stamped(old.source.text, origin):
            return "has been edited, or came from another command, and would be overwritten"
        if self._new is None:
            return None
        # Unrelated imports may share a default name for their output, such as `prediction`.
        is_related = origin == "learned" or self._has_source_of(entry) or _are_alike(old, self._new)
        if is_related and self._new.outputs == old.outputs:
            return None
        if entry is None or entry.checksum != manifest.file_checksum(file):
            return f"holds a model of {', '.join(old.outputs)}, and may be its only copy"
        return _objection_to_sources(file, entry)

    def _holds(self, model: Model) -> bool:
        old = self.old_model()
        return old is not None and unstamped_text(old) == unstamped_text(model)

    def _is_recorded(self) -> bool:
        # A file that was a person's own stays so when a command updates it.
        return not self._is_revision


def write_together(contents: Mapping[Destination, str | bytes]) -> None:
    """Replace all the files, or none unless every one may be replaced and has been written."""
    for destination, content in contents.items():
        destination.check(content)
    write_files({place.path: content for place, content in contents.items() if place.path is not None})
    for destination, content in contents.items():
        if destination.path is None:
            deliver(content)
    _record(contents)


def unstamped_text(model: Model) -> str:
    """Return the rules without the checksum of their text, for comparing two files."""
    return Model(unstamped(model.program)).to_text()


def _share_an_input(first: Model, second: Model) -> bool:
    return not set(first.inputs).isdisjoint(second.inputs)


def _are_alike(first: Model, second: Model) -> bool:
    """Whether the models share an input, and give answers of the same types."""
    kinds = [[output.kind for output in model.program.outputs] for model in (first, second)]
    return _share_an_input(first, second) and kinds[0] == kinds[1]


def _objection_to_entry(file: Path, entry: manifest.Entry | None) -> str | None:
    if entry is None:
        return f"would be overwritten, and no {manifest.MANIFEST} beside it shows that treegen wrote it"
    if entry.checksum != manifest.file_checksum(file):
        return "has been edited, and would be overwritten"
    return None


def _objection_to_sources(file: Path, entry: manifest.Entry) -> str | None:
    """Object unless the model could be made again, from sources that are as they were."""
    for source in entry.sources:
        if source.path == file.name or not source.is_unchanged(file.parent):
            made_from = "what it was made from" if source.path in ("", file.name) else source.path
            return f"holds another model, and may be its only copy: {made_from} has changed or is gone"
    return None


def _source_file(table: Path | ExternalTable, folder: Path) -> manifest.SourceFile:
    if isinstance(table, Path) and str(table) != "-" and table.is_file():
        path = table.as_posix() if table.is_absolute() else manifest.relative_path(table, folder)
        return manifest.SourceFile(path, manifest.file_checksum(table))
    return manifest.SourceFile()


def _record(destinations: Iterable[Destination]) -> None:
    folders: dict[Path, dict[str, list[manifest.SourceFile]]] = {}
    for destination in destinations:
        if destination._is_recorded() and (file := destination._file()) is not None:
            folders.setdefault(file.parent, {})[file.name] = destination.sources
    for folder, sources in folders.items():
        manifest.record(folder, sources)


def _regular_file(place: Path | IO[Any] | None) -> os.stat_result | None:
    if place is not None:
        with suppress(OSError, ValueError):
            status = os.stat(place if isinstance(place, Path) else place.fileno())
            return status if stat.S_ISREG(status.st_mode) else None
    return None


def _refuse_binary_name(path: Path | None, own_suffix: str) -> None:
    """Refuse a suffix that promises a binary format, since no program could open text under it."""
    if path is not None and (suffix := path.suffix.lower()) in _BINARY_SUFFIXES - {own_suffix}:
        raise TreegenError(
            f"{path}: this command does not write {suffix} files; end the name in {own_suffix}"
        )
