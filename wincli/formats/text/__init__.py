"""CSV and other text in, and CSV or JSON out."""
