"""The language server: the protocol's requests, handed on to the parser and the analysis."""

import asyncio
from bisect import bisect_right
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from treegen.editor.assistance import completions, hover
from treegen.editor.document import Document, walk
from treegen.errors import TreegenError
from treegen.rules.ast.nodes import Span
from treegen.rules.diagnostics import LINE_END, Diagnostic, Edit
from treegen.rules.syntax.formatting import format_text
from treegen.version import __version__

# Whole texts, since pygls applies a change by lines that also end at U+2028 and form feeds.
server = LanguageServer("treegen", __version__, lsp.TextDocumentSyncKind.Full)
_checker = ThreadPoolExecutor(1)
_opened: dict[str, "_OpenFile"] = {}
_SYMBOLS = {
    "input": lsp.SymbolKind.Field,
    "let": lsp.SymbolKind.Variable,
    "score": lsp.SymbolKind.Function,
    "output": lsp.SymbolKind.Property,
}


class _OpenFile:
    """A document, and its positions in the units that the client counts."""

    def __init__(self, uri: str, text: str) -> None:
        self.uri, self.text = uri, text
        self._mark = text[:1] if text.startswith("\ufeff") else ""
        self._units = server.workspace.position_codec.client_num_units

    @cached_property
    def document(self) -> Document:
        return Document(self.uri, self.text.removeprefix(self._mark))

    def _position(self, line: int, column: int) -> lsp.Position:
        before = self.document.source.line(line)[: column - 1]
        if line == 1:
            before = self._mark + before
        return lsp.Position(line - 1, len(before) if before.isascii() else self._units(before))

    def range(self, at: Span) -> lsp.Range:
        return lsp.Range(self._position(*at[:2]), self._position(*at[2:]))

    def place(self, position: lsp.Position) -> tuple[int, int]:
        """Convert a client's position to a line and a column."""
        line = position.line + 1
        columns = range(1, len(self.document.source.line(line).rstrip("\r\n")) + 2)
        column = bisect_right(
            columns, position.character, key=lambda candidate: self._position(line, candidate).character
        )
        return line, max(column, 1)

    def edit(self, edit: Edit) -> lsp.TextEdit:
        return lsp.TextEdit(self.range(edit.at), edit.text)

    def diagnostic(self, found: Diagnostic) -> lsp.Diagnostic:
        return lsp.Diagnostic(
            self.range(Span(found.line, found.column, found.end_line, found.end_column)),
            found.message + (f"\nfix: {found.fix}" if found.fix else ""),
            severity=lsp.DiagnosticSeverity[found.severity.title()],
            code=found.code,
            source="treegen",
        )


def _file(uri: str) -> _OpenFile:
    text = server.workspace.get_text_document(uri).source
    if uri not in _opened or _opened[uri].text != text:
        _opened[uri] = _OpenFile(uri, text)
    return _opened[uri]


async def _diagnostics(file: _OpenFile) -> list[Diagnostic]:
    """Check a file on a thread, so that a long search holds up no other request.

    Text that is out of date is skipped.
    """

    def find() -> list[Diagnostic]:
        return file.document.diagnostics if _opened.get(file.uri) is file else []

    return await asyncio.get_running_loop().run_in_executor(_checker, find)


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
async def _publish(params: lsp.DidOpenTextDocumentParams | lsp.DidChangeTextDocumentParams) -> None:
    found = await _diagnostics(file := _file(params.text_document.uri))
    if _opened.get(file.uri) is file:
        server.text_document_publish_diagnostics(
            lsp.PublishDiagnosticsParams(file.uri, list(map(file.diagnostic, found)))
        )


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def _close(params: lsp.DidCloseTextDocumentParams) -> None:
    _opened.pop(params.text_document.uri, None)
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(params.text_document.uri, []))


@server.feature(
    lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions(code_action_kinds=[lsp.CodeActionKind.QuickFix])
)
async def _quick_fixes(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    file = _file(params.text_document.uri)
    return [
        lsp.CodeAction(
            f"Write {found.edit.text}" if found.edit.text else "Remove it",
            kind=lsp.CodeActionKind.QuickFix,
            diagnostics=[file.diagnostic(found)],
            edit=lsp.WorkspaceEdit({file.uri: [file.edit(found.edit)]}),
        )
        for found in await _diagnostics(file)
        if found.edit and found.line <= params.range.end.line + 1 and params.range.start.line < found.end_line
    ]


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=['"', "`", "."]))
def _complete(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    file = _file(params.text_document.uri)
    choices, at = completions(file.document, *file.place(params.position))
    replaced = file.range(at)
    return [
        lsp.CompletionItem(
            choice.text,
            kind=lsp.CompletionItemKind[choice.role],
            detail=choice.detail,
            sort_text=f"{place:06}",
            text_edit=lsp.TextEdit(replaced, choice.text),
        )
        for place, choice in enumerate(choices)
    ]


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def _hover(params: lsp.HoverParams) -> lsp.Hover | None:
    file = _file(params.text_document.uri)
    if (found := hover(file.document, *file.place(params.position))) is None:
        return None
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, found[0]), file.range(found[1]))


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def _definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    file = _file(params.text_document.uri)
    declaration = file.document.declaration_at(*file.place(params.position))
    return declaration and lsp.Location(file.uri, file.range(declaration.at))


@server.feature(lsp.TEXT_DOCUMENT_REFERENCES)
def _references(params: lsp.ReferenceParams) -> list[lsp.Location]:
    file = _file(params.text_document.uri)
    declaration = file.document.declaration_at(*file.place(params.position))
    return [
        lsp.Location(file.uri, file.range(occurrence.at))
        for occurrence in (file.document.references(declaration) if declaration else ())
        if params.context.include_declaration or not occurrence.declares
    ]


@server.feature(lsp.TEXT_DOCUMENT_RENAME)
def _rename(params: lsp.RenameParams) -> lsp.WorkspaceEdit | None:
    file = _file(params.text_document.uri)
    if (declaration := file.document.declaration_at(*file.place(params.position))) is None:
        return None
    try:
        edits = file.document.renamed(declaration, params.new_name)
    except TreegenError as error:
        raise JsonRpcException(str(error), lsp.LSPErrorCodes.RequestFailed) from None
    return lsp.WorkspaceEdit({file.uri: list(map(file.edit, edits))})


@server.feature(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _outline(params: lsp.DocumentSymbolParams) -> list[lsp.DocumentSymbol]:
    return sorted(_symbols(_file(params.text_document.uri)), key=lambda symbol: symbol.range.start)


def _symbols(file: _OpenFile) -> Iterator[lsp.DocumentSymbol]:
    for occurrence in file.document.occurrences:
        if occurrence.declares:
            *_, last = walk([occurrence.statement])
            whole = file.range(Span(*occurrence.statement.line.at[:2], *last.line.at[2:]))
            keyword = occurrence.statement.keyword
            yield lsp.DocumentSymbol(
                occurrence.name.strip() or "``", _SYMBOLS[keyword], whole, file.range(occurrence.at), keyword
            )
    decision = [item for item in file.document.parsed.statements if item.keyword not in _SYMBOLS]
    for number, rule in enumerate((item for item in walk(decision) if item.kind == "return"), 1):
        at = file.range(rule.line.at)
        yield lsp.DocumentSymbol(f"rule {number}", lsp.SymbolKind.Event, at, at, rule.line.text[:100])


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def _format(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit] | None:
    """Format a file. One with errors is left as it is, and its diagnostics say why."""
    file = _file(params.text_document.uri)
    with suppress(TreegenError):
        whole = lsp.Range(lsp.Position(0, 0), lsp.Position(len(LINE_END.findall(file.text)) + 1, 0))
        formatted = format_text(file.text)
        return [] if formatted == file.text else [lsp.TextEdit(whole, formatted)]
    return None
