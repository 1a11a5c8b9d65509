"""Arithmetic on pixels and annotations: overlap, scores and display values."""
