"""Tables: delimited text, JSON Lines and Parquet, which Arrow parses, converts and writes."""
