"""Editing an exported workbook as a person does, and having LibreOffice save it."""

import subprocess
from contextlib import contextmanager

import openpyxl

import treegen


def exported(model, folder, name="rules"):
    path = folder / f"{name}.xlsx"
    path.write_bytes(model.to_xlsx())
    return path


def from_cells_alone(path):
    book = openpyxl.load_workbook(path)
    del book["Original"]
    book.save(bare := path.with_stem("bare"))
    return treegen.import_file(bare)


class Editor:
    """Rules go by their place in the sheet, from 1, and columns by their heading."""

    def __init__(self, book, sheet="Rules"):
        self.book, self.sheet = book, book[sheet]
        self.header = next(cell.row for cell in self.sheet["A"] if cell.value == "Rule")

    def on(self, sheet):
        return Editor(self.book, sheet)

    def column(self, heading):
        return next(cell.column for cell in self.sheet[self.header] if cell.value == heading)

    def cell(self, rule, heading):
        return self.sheet.cell(self.header + rule, self.column(heading))

    def row(self, rule):
        headings, cells = self.sheet[self.header], self.sheet[self.header + rule]
        return {
            top.value: cell.value for top, cell in zip(headings, cells, strict=True) if cell.value is not None
        }

    def type(self, rule, cells):
        for heading, value in cells.items():
            self.cell(rule, heading).value = value

    def insert(self, rule, cells):
        self.sheet.insert_rows(self.header + rule)
        self.type(rule, cells)

    def delete(self, rule):
        cells = self.row(rule)
        self.sheet.delete_rows(self.header + rule)
        return cells

    def add_column(self, before, heading):
        self.sheet.insert_cols(column := self.column(before))
        self.sheet.cell(self.header, column, heading)

    def declaration(self, name):
        """The cells of its row."""
        return next(row for row in self.book["Declarations"].rows if name in (row[1].value, row[3].value))


@contextmanager
def editing(path):
    editor = Editor(openpyxl.load_workbook(path))
    yield editor
    editor.book.save(path)


def saved_by_libreoffice(soffice, paths, folder, form="xlsx"):
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [soffice, profile, "--headless", "--convert-to", form, "--outdir", folder, *paths]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    return [folder / f"{path.stem}.{form}" for path in paths]


def edited(folder, edit, model, name="rules"):
    """The path of the model's workbook after this edit."""
    with editing(path := exported(model, folder, name)) as table:
        edit(table)
    return path


def rules_with(text, replacements):
    """The rule text after these replacements, in its canonical layout."""
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new, 1)
    return treegen.parse(text).to_text()
