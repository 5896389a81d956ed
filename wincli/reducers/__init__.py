"""What each reducer computes: its types, its partial state, how states combine, and the finish."""
