"""The graph: edges in SQLite, responses of measured size, and the indexes that bound them."""
