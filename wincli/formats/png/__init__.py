"""PNG: images that keep their values, and drawings of any other result."""
