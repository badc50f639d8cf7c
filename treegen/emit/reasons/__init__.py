"""Why a row gets its answer, planned once for `predict` and SQL: all of it (`why`), or what cost it most."""
