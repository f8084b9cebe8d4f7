"""Draws the studies' tables with matplotlib."""
