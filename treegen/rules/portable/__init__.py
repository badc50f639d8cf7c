"""The helpers that `predict.py` carries. treegen's own readers and evaluators call the same ones.

The Python target copies each definition that a model needs, exactly as it stands. So this code uses only the
standard library of Python 3.8, and its names begin with an underscore, which no input's variable does.

A number is a float, with NaN for missing. Any other missing value is None. A date is its ISO text, which
sorts as dates do.
"""
