"""One adapter per harness (payload in, reply out), and the peers block."""
