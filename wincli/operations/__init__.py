"""Each command as a plan: which boxes its tiles read, and what one tile does with them."""
