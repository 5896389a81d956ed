"""Each command's flags, parsed once into frozen values. Nothing outside this package parses a flag."""
