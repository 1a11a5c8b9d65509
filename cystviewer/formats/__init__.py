"""Images in; annotations in and out."""
