"""Triggers, durable sessions and goals."""
