"""Temporary files: drafts of outputs, locks and spools."""
