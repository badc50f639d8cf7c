"""For the site: some lists of parameters enter docstrings at import, so reading the source misses them."""

import inspect

import griffe


class GeneratedDocstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring and any(mark in obj.docstring.value for mark in ("{hyperparameters}", "{keywords}")):
            obj.docstring.value = inspect.getdoc(griffe.dynamic_import(obj.path))
