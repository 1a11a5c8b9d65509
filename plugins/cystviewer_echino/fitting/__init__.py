"""Fitting each kind of stager on some of the cases."""
