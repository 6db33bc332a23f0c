"""A factory that runs by itself: the queue, attended jobs, budgets, quota and `sync`."""
