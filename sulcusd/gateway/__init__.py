"""The doors that models and other programs come through: MCP."""
