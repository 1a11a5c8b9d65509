"""The pinworm (Enterobius vermicularis) egg detector."""
