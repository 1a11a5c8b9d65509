"""A folder of images, with what readers and models have said about them. docs/storage.md has the format."""
