"""Executes notebooks and renders them: a user's HTML report, and the Markdown in reports/."""
