"""Targets: each module turns the rule AST into one kind of text."""
