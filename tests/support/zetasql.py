"""BigQuery's stand-in: ZetaSQL, which is Google's analyser of its SQL, with a reference evaluator."""

import contextlib
import datetime
from typing import ClassVar

from tests.support.places import optional
from treegen.database.connection import Database, QueryResult
from treegen.database.urls import Address

EPOCH = datetime.date(1970, 1, 1)
FIELDS = {"number": "double_value", "text": "string_value", "boolean": "bool_value", "date": "date_value"}


class ZetaSQL(Database):
    """Its start takes most of a minute, to compile WebAssembly."""

    types: ClassVar = {"number": "DOUBLE", "text": "STRING", "boolean": "BOOL", "date": "DATE"}

    def __init__(self):
        optional("zetasql")
        super().__init__(Address("bigquery"))

    def _connect(self):
        from zetasql import core, types

        self.title = "ZetaSQL"
        self._service, self._tables = core.ZetaSqlLocalService.get_instance(), {}
        self._language = types.LanguageOptions.maximum_features()
        self._language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
        self._language.enabled_language_features.append(types.LanguageFeature.FEATURE_COLLATION_SUPPORT)

    def _context(self):
        from zetasql import types

        catalog = types.SimpleCatalog(
            name="tests",
            table=[table for table, _ in self._tables.values()],
            builtin_function_options=types.ZetaSQLBuiltinFunctionOptions(language_options=self._language),
        )
        return {"options": types.AnalyzerOptions(language_options=self._language), "simple_catalog": catalog}

    def analyse(self, statement):
        """Resolve the names and types of a statement that the evaluator cannot run, such as CREATE VIEW."""
        from google.protobuf.message import DecodeError

        # A rejection raises another error. This one means that Python cannot read so deep a resolved tree.
        with contextlib.suppress(DecodeError):
            self._service.analyze(sql_statement=statement, **self._context())

    def _query(self, sql):
        if sql.startswith("DROP TABLE"):
            self._tables.clear()
            return QueryResult([], [])
        contents = {name: content for name, (_, content) in self._tables.items()}
        reply = self._service.evaluate_query(sql=sql, table_content=contents, **self._context()).to_proto()
        rows = [tuple(map(_read, row.cell)) for row in reply.content.table_data.row]
        return QueryResult([column.name for column in reply.prepared.columns], rows)

    def _load(self, name, kinds, cells):
        from zetasql import api, types

        def written(kind, cell):
            if cell is None:
                return types.Value()
            return types.Value(**{FIELDS[kind]: (cell - EPOCH).days if kind == "date" else cell})

        table = api.TableBuilder(name)
        for column, kind in kinds.items():
            table.add_column(column, types.TypeKind[f"TYPE_{self.types[kind]}"])
        rows = [
            types.TableData.Row(cell=list(map(written, kinds.values(), row)))
            for row in zip(*cells, strict=True)
        ]
        self._tables[name] = table.build(), types.TableContent(table_data=types.TableData(row=rows))

    def close(self):
        self._tables.clear()


def _read(cell):
    field = cell.WhichOneof("value")
    value = field and getattr(cell, field)
    return EPOCH + datetime.timedelta(value) if field == "date_value" else value
