"""`make fuzz`: any input must soon get a result, or an error other than `internal`."""

import argparse
import faulthandler
import multiprocessing
import os
import random
import resource
import sys
import tempfile
import time
import traceback
from pathlib import Path

from fuzz import frames, hooks, queries
from fuzz.scene import Scene
from sulcusd import errors
from sulcusd.errors import SulcusError

TARGETS = {
    "frames": (frames.make, frames.feed),
    "payloads": (hooks.payload, hooks.feed),
    "patches": (hooks.patch, hooks.feed),
    "commands": (hooks.command, hooks.feed),
    "scripts": (hooks.script, hooks.read_script),
    "queries": (queries.make, queries.feed),
}
MEMORY_BYTES = 1536 * 1024 * 1024
SLOW_SECONDS = 1.0  # Of processor time, which a busy machine does not stretch.
HUNG_SECONDS = 30


def fuzz(target, options, directory, progress):
    """In a process of its own, since native code may take that down."""
    if sys.platform == "linux":  # macOS does not enforce this limit.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    for name in [name for name in os.environ if name != "PATH"]:
        del os.environ[name]
    os.environ["HOME"] = directory
    faulthandler.enable()
    scene, (make, feed), seen = Scene(Path(directory).resolve()), TARGETS[target], set()
    os.chdir(scene.shop)
    end = time.monotonic() + options.seconds / len(options.targets)
    while scene.cases < options.cases if options.cases else time.monotonic() < end:
        progress.value = scene.cases
        case = make(random.Random(f"{options.seed} {target} {scene.cases}"), scene)
        faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
        finding = _try(feed, scene, case)
        # A traceback's last frame stands for its cause, so that one fault is reported once.
        if finding and (cause := finding.rpartition('File "')[2].partition("\n")[0]) not in seen:
            seen.add(cause)
            print(f"FAILED: {target}, case {scene.cases}: {_short(repr(case))}\n{finding[-1500:]}", flush=True)
        scene.cases += 1
    scene.reload()
    outcomes = ", ".join(f"{many} {code}" for code, many in scene.outcomes.most_common())
    print(f"{target}: {scene.cases} cases; {outcomes}", flush=True)
    sys.exit(bool(seen))


def _try(feed, scene, case):
    started = time.process_time()
    try:
        feed(scene, case)
    except AssertionError as error:
        return str(error)
    except Exception as error:
        if not isinstance(error, SulcusError) or error.code == errors.INTERNAL:
            return traceback.format_exc()
        scene.outcomes[error.code] += 1
    took = time.process_time() - started
    return f"slow\nIt took {took:.1f} s." if took > SLOW_SECONDS else None


def _short(text):
    return text if len(text) < 1500 else f"{text[:1000]} ... {text[-400:]} ({len(text)} characters)"


def main():
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--seconds", type=float, default=120, help="for all targets together")
    parser.add_argument("--cases", type=int, help="run this many of each target, however long they take")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    options, failed = parser.parse_args(), False
    print(f"fuzz: SEED={options.seed} SECONDS={options.seconds:g}", flush=True)
    forking = multiprocessing.get_context("fork")
    for target in options.targets:
        with tempfile.TemporaryDirectory(prefix="sulcus-fuzz-") as directory:
            progress = forking.RawValue("q")
            (worker := forking.Process(target=fuzz, args=(target, options, directory, progress))).start()
            worker.join()
        if worker.exitcode:
            failed = True
            print(f"FAILED. Repeat with: --seed {options.seed} --targets {target} --cases {progress.value + 1}")
    sys.exit(failed)


main()
