"""The SQLite files. Only the holder of the store lock may open them."""
