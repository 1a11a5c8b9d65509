"""The feature classes. Each takes a batch of regions: one lesion, or the windows around many voxels."""
