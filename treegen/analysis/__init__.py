"""Reasoning about a program's rules: check, diff, simplify, counterfactuals and probe rows."""
