"""What the file system and git know about a path. Nothing here changes a repository."""
