"""wincli from Python."""
