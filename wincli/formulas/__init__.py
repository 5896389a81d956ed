"""Formulas as typed terms, and the view that works them out."""
