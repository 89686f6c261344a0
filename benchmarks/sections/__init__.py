"""Each module's `run(lab)` yields the rows of one table, and its docstring is the caption."""
