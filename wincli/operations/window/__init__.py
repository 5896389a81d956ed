"""reduce-window."""
