"""The workspaces of a store's tasks on this host, around their jobs."""
