"""The real daemon, on a test's clock: `python daemon_main.py HOME CLOCK_FILE`."""

import sys

from clock import FileClock

from sulcusd.daemon import lifecycle
from sulcusd.home import Home

lifecycle.run(Home(sys.argv[1]), clock=FileClock(sys.argv[2]), on_ready=lambda: print("ready", flush=True))
