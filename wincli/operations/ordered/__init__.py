"""What goes through the rows in their order: scans, windows by duration or within groups, and adaptive
pooling.
"""
