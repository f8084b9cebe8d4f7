"""Experiments: data in, tidy DataFrame out."""
