"""File formats. `table.py` lists them."""
