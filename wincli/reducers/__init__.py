"""What each reducer computes: its types, its partial state, how states combine, and how one is finalized."""
