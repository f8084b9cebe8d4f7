"""Figures: DataFrame in, matplotlib Figure out."""
