"""Wiring sulcus into the harnesses, and checking it. Internal."""
