"""One module per suite. Each has `run(bench)`, which returns Markdown blocks by the name of their marker."""
