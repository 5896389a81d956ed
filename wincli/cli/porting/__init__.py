"""`padding --compare`: other frameworks' paddings, and the code that gives them the chosen one."""
