"""Addresses and file formats, behind the protocols of `wincli.arrays`."""
