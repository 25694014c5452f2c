"""The knowledge graph: an openCypher engine over SQLite, and what is kept in it."""
