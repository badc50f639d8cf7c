"""Shaping a tree by hand, with the data beside it. Programs go in and come out, and none is changed."""
