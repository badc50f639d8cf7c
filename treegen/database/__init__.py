"""Connections to SQL engines, and tables that stay in a database: reading, counting and learning there.

`urls`, `connection` and `engines` import no learning or scoring code, since `verify` uses them too.
"""
