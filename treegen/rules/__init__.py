"""The rule language: AST, parser, printer, evaluator and diagnostics."""
