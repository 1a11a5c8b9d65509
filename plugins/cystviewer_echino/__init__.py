"""Staging cystic echinococcosis (hydatid cysts)."""
