"""Running a plan: in this process, in a pool, or on a cluster."""
