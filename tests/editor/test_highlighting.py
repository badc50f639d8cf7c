"""The Pygments lexer, the TextMate grammar and the VS Code extension."""

import json
import re
import shutil
import subprocess
import zipfile

import pytest
from pygments import token
from pygments.lexers import get_lexer_for_filename

import treegen
from tests.support.places import EXAMPLES, ROOT, absent
from treegen.editor import lexer

EXTENSION = ROOT / "editors" / "vscode"
SAMPLE = 'if rows > 1 and `if` != "or":  # else\n    return round(rows) rows 3 because "x"'
SAMPLE += "\ninput optional: text optional\nif order.in > true.rows and optional:"
KEYWORDS_IN_SAMPLE = ["if", "and", "return", "rows", "because", "input", "optional", "if", "and"]
TOKENISE = """
const textmate = require("vscode-textmate"), oniguruma = require("vscode-oniguruma"), fs = require("fs");
const wasm = fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"));
const onigLib = oniguruma.loadWASM(wasm).then(() => oniguruma);
const registry = new textmate.Registry({ onigLib, loadGrammar: () => require("./treegen.tmLanguage.json") });
registry.loadGrammar("source.treegen").then((grammar) => {
  for (const line of process.argv[1].split("\\n"))
    for (const { startIndex, endIndex, scopes } of grammar.tokenizeLine(line).tokens)
      if (/keyword.(control|other)/.test(scopes.at(-1))) console.log(line.slice(startIndex, endIndex));
});
"""


def test_the_keywords_are_the_grammars():
    lines = (ROOT / "grammar" / "rules.lark").read_text(encoding="utf-8").splitlines()
    terminals = [line for line in lines if re.match(r"(_[A-Z]+(\.2)?|BOOLEAN|OPTIONAL):", line)]
    keywords = sorted(word for line in terminals for word in re.findall(r'["/]([a-z]+)', line))
    assert (
        sorted([*lexer.STATEMENTS, *lexer.RESERVED, *lexer.CLAUSES, *lexer.MODIFIERS, *lexer.CONSTANTS])
        == keywords
    )
    patterns = json.loads((EXTENSION / "treegen.tmLanguage.json").read_text())["patterns"]
    groups = (re.search(r"\(([a-z|]+)\)", each["match"]) for each in patterns)
    assert sorted(word for group in groups if group for word in group[1].split("|")) == keywords


def test_pygments_finds_the_lexer_and_tells_keywords_from_names():
    found = get_lexer_for_filename("policy.rules")
    assert [
        text.strip() for kind, text in found.get_tokens(SAMPLE) if kind is token.Keyword
    ] == KEYWORDS_IN_SAMPLE
    text = (EXAMPLES / "shipping.rules").read_text(encoding="utf-8")
    assert "".join(part for kind, part in found.get_tokens(text) if kind is not token.Text) == text


@pytest.mark.browser
def test_the_extension_packages_and_its_grammar_highlights(tmp_path):
    folder = shutil.copytree(EXTENSION, tmp_path / "vscode", ignore=shutil.ignore_patterns("node_modules"))

    def run(*command):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    npm = shutil.which("npm") or absent("npm is not on the PATH")
    run(
        npm,
        "install",
        "--save-dev",
        "--ignore-scripts",
        "@vscode/vsce@3",
        "vscode-textmate",
        "vscode-oniguruma",
    )
    assert run("node", "-e", TOKENISE, SAMPLE).split() == KEYWORDS_IN_SAMPLE
    run(npm, "exec", "--", "vsce", "package", "--allow-missing-repository", "--skip-license")
    names = zipfile.ZipFile(folder / f"treegen-{treegen.__version__}.vsix").namelist()
    assert {"extension/extension.js", "extension/node_modules/vscode-languageclient/node.js"} <= set(names)
