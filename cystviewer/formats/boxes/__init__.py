"""Sets of boxes in other tools' formats."""
