"""Padding, output shapes, boxes and tile sizes: plain integers, no NumPy."""
