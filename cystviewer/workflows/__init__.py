"""Whole jobs, which the window and the command line both call."""
