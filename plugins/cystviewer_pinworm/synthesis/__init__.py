"""Composite microscope fields with known boxes, for training and for the demo.

Light passes through a slide, so objects multiply. All of this works on the logarithm of brightness, where
they add: 0 is bare glass and negative is darker.
"""
