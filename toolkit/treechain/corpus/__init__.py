"""Users' files, the built-in data sets, and embedding with its cache."""
