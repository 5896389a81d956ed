"""TIFF and its flavours, through tifffile."""
