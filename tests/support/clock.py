"""A clock that stands still until a test moves it, and that a daemon in another process can read."""

import os
from pathlib import Path

START = 1_800_000_000.0


class FileClock:
    def __init__(self, path):
        self.path = Path(path)
        if not self.path.exists():
            self.set(START)

    def __call__(self):
        return float(self.path.read_text())

    def set(self, now):
        draft = self.path.with_suffix(".new")
        draft.write_text(repr(now))
        os.replace(draft, self.path)

    def advance(self, seconds):
        self.set(self() + seconds)
