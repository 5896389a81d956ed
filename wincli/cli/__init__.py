"""The commands: one module each, with their shared flags and rendering."""
