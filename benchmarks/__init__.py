"""wincli beside the best short scripts for the same jobs. See `python -m benchmarks --help`."""
