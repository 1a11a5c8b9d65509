"""The guided trilateral filter (Cui et al., 2020)."""
