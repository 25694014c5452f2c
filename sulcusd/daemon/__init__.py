"""The socket server, the daemon's life, and the `sulcusd` command."""
