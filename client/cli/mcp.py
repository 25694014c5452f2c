"""`sulcus mcp`."""

import os
import sys

import click

from sulcusd.command import current_home, home_option


@click.command()
@home_option
def mcp() -> None:
    """Serve MCP on standard input and output. A harness starts this; `sulcus install` registers it."""
    # One runs per agent, so it starts afresh, without what the other commands need.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "sulcusd_client.mcp", current_home().path])
