"""`sulcus mcp`. Internal."""
