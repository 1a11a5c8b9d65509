"""What trainers share: splits by group, one training loop, backbones and weight files."""
