"""The measurements behind the notebooks and commands, each returned as a table."""
