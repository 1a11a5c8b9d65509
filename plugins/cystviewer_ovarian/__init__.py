"""The ovarian cyst segmenter, and the GTF denoiser that it uses."""
