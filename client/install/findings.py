"""What `sulcus doctor` reports."""

from typing import Literal, NamedTuple

Sightings = dict[str, dict[str, float]]


class Finding(NamedTuple):
    """A fault keeps something that is set up from working. A warning may be what the user wants."""

    level: Literal["ok", "warning", "fault"]
    code: str
    message: str
    fix: str | None = None
