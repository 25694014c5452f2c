"""Every Python process of a storm loads this, and then lives by the storm's clock and its limit on file sizes."""

import _thread
import mmap
import os
import resource
import time

with open(os.environ["STORM_WEATHER"], "r+b") as file:
    weather = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")  # The clock's offset, and the limit or 0.

real_time = time.time
time.time = lambda: real_time() + weather[0]


def follow_limit():
    hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    while True:
        resource.setrlimit(resource.RLIMIT_FSIZE, (weather[1] or hard, hard))
        time.sleep(0.02)


_thread.start_new_thread(follow_limit, ())
