"""Click or box to segment."""
