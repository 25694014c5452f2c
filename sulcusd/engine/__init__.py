"""The table of operations and the one dispatcher. It does not know whether it runs in the daemon."""
