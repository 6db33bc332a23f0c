"""`work`: the queue's jobs, a few at a time, each under a wrapper that outlives the loop."""
