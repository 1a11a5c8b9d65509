"""The window. It shows and translates; the rules are in the layers below."""
