import os
import sys

from sulcusd.home import Home

from .relay import Relay

Relay(Home(sys.argv[1])).run()
os._exit(0)
