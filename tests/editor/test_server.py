"""`treegen lsp` through the protocol, with one real client and one server for all the tests."""

import itertools
import sys

import pytest
import pytest_lsp
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

import treegen
from tests.rules.test_fuzz import mutations
from tests.support.places import CASES, EXAMPLES

pytestmark = pytest.mark.asyncio(loop_scope="module")
LOAN = (CASES / "valid" / "loan.rules").read_text(encoding="utf-8")
SHIPPING = (EXAMPLES / "shipping.rules").read_text(encoding="utf-8")
HEAD = """input t: text in {"🐧", "owner"}
input x: number
input `in debt`: boolean
output y: text in {"a", "b"}
"""
numbers = itertools.count()


@pytest_lsp.fixture(
    config=pytest_lsp.ClientServerConfig([sys.executable, "-m", "treegen", "lsp"]),
    scope="module",
    loop_scope="module",
)
async def client(lsp_client: pytest_lsp.LanguageClient):
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    await lsp_client.initialize_session(lsp.InitializeParams(capabilities))
    yield
    await lsp_client.shutdown_session()


class File:
    """An open file. Its positions count UTF-16 units, as the protocol's do."""

    def __init__(self, client, text):
        self.client, self.text, self.uri = client, text, f"file:///rules/{next(numbers)}.rules"
        self.id = lsp.TextDocumentIdentifier(self.uri)

    async def opened(self):
        item = lsp.TextDocumentItem(self.uri, "treegen", 1, self.text)
        self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        return await self._published()

    async def change(self, text):
        self.text, version = text, lsp.VersionedTextDocumentIdentifier(next(numbers), self.uri)
        whole = lsp.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(version, [whole]))
        await self._published()

    async def _published(self):
        await self.client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        self.diagnostics = list(self.client.diagnostics[self.uri])
        return self

    def after(self, words):
        *above, last = self.text[: self.text.index(words) + len(words)].split("\n")
        return lsp.Position(len(above), len(last.encode("utf-16-le")) // 2)

    def _offset(self, position):
        lines = [*self.text.split("\n"), ""]
        start = lines[position.line].encode("utf-16-le")[: 2 * position.character].decode("utf-16-le")
        return sum(len(each) + 1 for each in lines[: position.line]) + len(start)

    def within(self, where):
        return self.text[self._offset(where.start) : self._offset(where.end)]

    def applied(self, edits):
        text = self.text
        for edit in sorted(edits, key=lambda each: each.range.start, reverse=True):
            text = (
                text[: self._offset(edit.range.start)] + edit.new_text + text[self._offset(edit.range.end) :]
            )
        return text

    async def fixes(self, where):
        params = lsp.CodeActionParams(self.id, where, lsp.CodeActionContext([]))
        return await self.client.text_document_code_action_async(params)

    async def complete(self, position):
        return await self.client.text_document_completion_async(lsp.CompletionParams(self.id, position))

    async def hover(self, position):
        found = await self.client.text_document_hover_async(lsp.HoverParams(self.id, position))
        return found and found.contents.value

    async def rename(self, position, name):
        edit = await self.client.text_document_rename_async(lsp.RenameParams(self.id, position, name))
        return self.applied(edit.changes[self.uri])

    async def outline(self):
        return await self.client.text_document_document_symbol_async(lsp.DocumentSymbolParams(self.id))

    async def format(self):
        params = lsp.DocumentFormattingParams(self.id, lsp.FormattingOptions(4, True))
        return await self.client.text_document_formatting_async(params)


def deciding_by(condition):
    return f'{HEAD}if `in debt` and t == "🐧" and x > 0 and {condition}\n    return "a"\nreturn "b"\n'


@pytest.mark.parametrize("start", ["", "\ufeff", "# one\u2028line\f\n"])
async def test_diagnostics_mark_the_text_at_fault_and_follow_the_typing(client, start):
    file = await File(client, start + "input z: nmber\n" + deciding_by("xx > 1:")).opened()
    assert [(file.within(each.range), each.code) for each in file.diagnostics] == [
        ("nmber", "unknown-name"),
        ("xx", "unknown-name"),
    ]
    await file.change(deciding_by("x < 0:") + 'expect "a" when x = 1\n')
    found = [(each.code, each.severity) for each in file.diagnostics]
    assert found == [
        ("unreachable", lsp.DiagnosticSeverity.Warning),
        ("failed-expect", lsp.DiagnosticSeverity.Error),
    ]
    await file.change(deciding_by("x < 9:"))
    assert file.diagnostics == []


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("xx < 9:", "x < 9:"),
        ('t != "ownr":', 't != "owner":'),
        ("t != owner:", 't != "owner":'),
        ('x < "9":', "x < 9:"),
        ("x < 9", "x < 9:"),
        ("len(t) < 9:", "length(t) < 9:"),
        ('t.startswith("🐧"):', 'starts_with(t, "🐧"):'),
        ("x ** 2 < 9:", "x * x < 9:"),
        ("t.length < 9:", "length(t) < 9:"),
    ],
)
async def test_a_quick_fix(client, wrong, right):
    file = await File(client, deciding_by(wrong)).opened()
    (fix,) = await file.fixes(file.diagnostics[0].range)
    assert file.applied(fix.edit.changes[file.uri]) == deciding_by(right)


async def test_an_unused_input_can_be_removed(client):
    file = await File(client, "input z: date\n" + deciding_by("x < 9:")).opened()
    (fix,) = await file.fixes(file.diagnostics[0].range)
    assert file.applied(fix.edit.changes[file.uri]) == deciding_by("x < 9:")


async def test_no_quick_fix_changes_the_order_of_arithmetic(client):
    file = await File(client, deciding_by("1 / x ** 2 < 9:")).opened()
    assert "x * x" in file.diagnostics[0].message and not await file.fixes(file.diagnostics[0].range)


@pytest.mark.parametrize(
    ("line", "offered", "not_offered"),
    [
        ("re", ["return", "require"], ["x"]),
        ("input z: ", ["number", "date"], ["x"]),
        ("input z: text in {1} ", ["optional", "ask"], ["x", "text"]),
        ("if x > 1 and ", ["`in debt`", "half", "starts_with", "not"], ["y", '"owner"']),
        ('if t == "', ['"🐧"', '"owner"'], ["x", '"a"']),
        ('if t not in {"🐧", ', ['"owner"'], ['"a"']),
        ("return ", ['"a"', '"b"', "missing"], ['"owner"']),
        ('expect "a" when t = ', ['"owner"'], ['"a"']),
        ("if x > 1:  # so ", [], ["x", "and"]),
    ],
)
async def test_completion_in_a_file_that_does_not_parse(client, line, offered, not_offered):
    file = await File(client, f"{HEAD}let half = x / 2\n{line}").opened()
    labels = {each.label for each in await file.complete(file.after(f"/ 2\n{line}"))}
    assert file.diagnostics and labels.issuperset(offered) and labels.isdisjoint(not_offered)


async def test_a_completion_replaces_what_was_begun(client):
    file = await File(client, deciding_by('t != "ow":')).opened()
    (item,) = [each for each in await file.complete(file.after('!= "ow')) if "owner" in each.label]
    assert file.applied([item.text_edit]) == deciding_by('t != "owner":')


async def test_hover(client):
    file = await File(client, SHIPPING).opened()
    assert "urgent: boolean\nlet urgent = days(" in await file.hover(file.after("elif urg"))
    assert "input kg: number" in await file.hover(file.after("require 0 < k"))
    assert "starts_with(TEXT, TEXT)" in await file.hover(file.after("starts_w"))
    assert await file.hover(file.after("# How")) is None
    file = await File(client, LOAN).opened()
    text = await file.hover(file.after('"bad" counts'))
    assert text.startswith("**Rule 2**") and "age >= 18" in text and "not employed" in text
    assert '151 of 948 rows (15.9%)\n# "bad": 79.5%' in text


async def test_definition_and_references(client):
    file = await File(client, SHIPPING).opened()
    found = await client.text_document_definition_async(lsp.DefinitionParams(file.id, file.after("in nea")))
    assert found.range.end == file.after("let near") and file.within(found.range) == "near"
    params = lsp.ReferenceParams(lsp.ReferenceContext(True), file.id, file.after("output days"))
    uses = await client.text_document_references_async(params)
    assert len(uses) == 1 + SHIPPING.count(" days = ")


async def test_renaming_leaves_functions_texts_and_other_names_alone(client):
    file = await File(client, SHIPPING).opened()
    renamed = await file.rename(file.after("output days"), "working days")
    assert renamed == SHIPPING.replace(" days = ", " `working days` = ").replace(
        "t days:", "t `working days`:"
    )
    renamed = await file.rename(file.after("let island"), "remote")
    assert '"island"' in renamed and treegen.parse(renamed).diff(treegen.parse(SHIPPING)).equal
    for taken in ("zone", "missing"):
        with pytest.raises(JsonRpcException, match="is taken"):
            await file.rename(file.after("let island"), taken)


async def test_renaming_a_score_renames_its_probabilities(client):
    text = f'{HEAD}score s in {{"a", "b"}} = sigmoid of sum:\n tree:\n  return 1\n'
    text += 'if s_b > 0.9:\n return "a"\nreturn s\n'
    file = await File(client, text).opened()
    expected = (
        text.replace("score s", "score risk").replace("s_b", "risk_b").replace("return s", "return risk")
    )
    assert await file.rename(file.after("score s"), "risk") == expected


async def test_a_dotted_name_is_one_name(client):
    text = 'input order.in: text in {"a", "b"} optional\noutput y: boolean\nreturn order.in == "a"\n'
    file = await File(client, text).opened()
    assert "input order.in: text" in await file.hover(file.after("return order.i"))
    assert await file.rename(file.after("return ord"), "cart.of") == text.replace("order.in", "cart.of")
    assert '"b"' in {each.label for each in await file.complete(file.after('== "'))}
    await file.change(text.replace('in == "a"', ""))
    (item,) = [each for each in await file.complete(file.after("return order.")) if "." in each.label]
    assert file.applied([item.text_edit]).endswith("return order.in\n")


async def test_an_expect_names_an_output_or_else_a_let(client):
    text = "input x: number\nlet net = x - 1\nlet tax = net / 2\noutput tax: number\nreturn tax\n"
    file = await File(client, text + "expect net = 2, tax = 1 when x = 3\n").opened()
    assert "let net = x - 1" in await file.hover(file.after("expect ne"))
    assert await file.rename(file.after("let net"), "base") == file.text.replace("net", "base")
    assert "expect net = 2, tax = 1" in await file.rename(file.after("let tax"), "half")


async def test_outline(client):
    file = await File(client, SHIPPING).opened()
    symbols = {each.name: each for each in await file.outline()}
    assert file.within(symbols["zone"].range).endswith('return "far"') and symbols["kg"].detail == "input"
    assert [name for name in symbols if name.startswith("rule")] == [f"rule {n}" for n in range(1, 9)]


async def test_formatting(client):
    file = await File(client, SHIPPING.replace("    ", "  ")).opened()
    assert file.applied(await file.format()) == SHIPPING
    await file.change("if")
    assert await file.format() is None


@pytest.mark.parametrize("count", [15, pytest.param(400, marks=pytest.mark.slow)])
async def test_no_text_makes_a_request_fail(client, count):
    file = await File(client, "").opened()
    for text in ["(" * 200, "a,b\n" * 300, "\0", "`", *mutations(count, seed=1)]:
        await file.change(text)
        for position in (lsp.Position(text.count("\n") * share // 4, 9) for share in (1, 2, 3, 9)):
            await file.hover(position)
            await file.complete(position)
        assert isinstance(await file.outline(), list | tuple)
    assert not client.messages
