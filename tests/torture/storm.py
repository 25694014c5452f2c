"""One storm: actors on a scratch home, and the blows that fall on them. The seed fixes the blows, not the timing."""

import json
import mmap
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

from sulcusd.home import Home
from sulcusd_client import Client, SulcusError
from support.git import make_repository
from torture import remains

CAST = {"broadcaster": 3, "grapher": 1, "claimant": 3, "follower": 2, "hooker": 1}
CONFIG = "[events]\nring_size = 30\nmax_age_seconds = 1e9\nprune_interval_seconds = 1\nstream_stall_seconds = 1\n"
RECOVERY_SECONDS = 30
HERE = Path(__file__).parent


class Storm:
    def __init__(self, directory, seed, fault=None, cast=CAST):
        self.history, self.blows = [], Counter()
        self.home = Home(directory / "home")
        self._random = random.Random(seed)
        self._settings = {"seed": seed, "fault": fault}
        self._slots = {f"{role}{n}": role for role, many in cast.items() for n in range(many)} | {"daemon": "daemon"}
        self._running, self._benched = {}, set()
        self._lives = count()
        self._shop = make_repository(directory / "shop")
        self.home.create()
        Path(self.home.config).write_text(CONFIG)
        Client(self.home.path).events()
        remains.install_witness(self.home)
        with open(directory / "weather", "w+b") as file:
            file.truncate(16)
            self._weather = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self._environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(directory),
            "SULCUS_HOME": self.home.path,
            "SULCUS_AUTOSTART": "0",
            "STORM_WEATHER": str(directory / "weather"),
            "PYTHONPATH": f"{HERE / 'weather'}:{HERE.parent}",
            "PYTHONDONTWRITEBYTECODE": "1",  # The limit on file sizes would cut them short.
        }
        reading, self._pipe = os.pipe()
        self._reader = threading.Thread(target=self._read, args=(reading,))

    def run(self, seconds, blows=None):
        """Returns what is left in the store."""
        self._reader.start()
        try:
            self._await_all_at_work("start")
            self._blow(seconds, blows or self.BLOWS)
            self._await_all_at_work("recovery")
            self._await_followers()
        finally:
            for process in self._running.values():
                self._kill(process)
            os.close(self._pipe)
            self._reader.join()
        return remains.read(self.home)

    def _blow(self, seconds, blows):
        """Each blow is a generator that yields how long it lasts. They overlap, and all come up before any repeats."""
        end, lasting, deck = time.monotonic() + seconds, {}, []
        in_a_row = calm_since = calm_by = 0
        while lasting or time.monotonic() < end:
            # A daemon that never got to serve would show nothing, so now and then the blows wait for one.
            if sum(map(_is_served, self.history[calm_since:])) >= 50 or (not lasting and time.monotonic() > calm_by):
                in_a_row, calm_since = 0, len(self.history)
            if time.monotonic() < end and in_a_row < 3:
                deck = deck or self._random.sample(blows, len(blows))
                if deck[-1] not in lasting:
                    blow = deck.pop()
                    in_a_row, calm_since, calm_by = in_a_row + 1, len(self.history), time.monotonic() + 6
                    self.blows[blow.__name__] += 1
                    steps = blow(self, random.Random(self._random.random()))
                    lasting[blow] = (time.monotonic() + next(steps), steps)
            time.sleep(0.15)
            for blow, (until, steps) in list(lasting.items()):
                if time.monotonic() >= until:
                    next(steps, None)
                    del lasting[blow]
            self._revive()

    def kill_daemon(self, chance):
        self._end("daemon")
        self._benched.add("daemon")
        yield chance.choice((0, 0.3, 1.5))
        self._benched.discard("daemon")

    def stop_daemon(self, chance):
        self._signal("daemon", signal.SIGTERM)
        yield 0.5

    def kill_at_a_commit(self, chance):
        self._end(slot := chance.choice(("daemon", "daemon", "broadcaster0")))
        self._start(slot, die=chance.choice(("before", "after", "after")), at=chance.randint(1, 10))
        yield 1.5

    def kill_client(self, chance):
        self._end(self._client(chance))
        yield 0.2

    def freeze_daemon(self, chance):
        yield from self._freeze("daemon", chance)

    def freeze_client(self, chance):
        yield from self._freeze(self._client(chance), chance)

    def delete_socket(self, chance):
        with suppress(FileNotFoundError):
            os.unlink(self.home.socket)
        yield 0.3

    def fill_disk(self, chance):
        self._note("disk", is_full=True)
        self._weather[1] = chance.choice((1, 40_000, 150_000, 400_000))
        yield chance.uniform(0.3, 1)
        self._weather[1] = 0
        self._note("disk", is_full=False)

    def jump_clock(self, chance):
        self._note("clock", is_jumping=True)
        self._weather[0] += chance.choice((-1, 1)) * chance.choice((5, 120, 7200, 30 * 86400))
        self._note("clock", is_jumping=False)
        yield 1

    BLOWS = (
        *(kill_daemon, stop_daemon, kill_at_a_commit, kill_client),
        *(freeze_daemon, freeze_client, delete_socket, fill_disk, jump_clock),
    )

    def _client(self, chance):
        """Not the one that times the hooks."""
        return chance.choice([slot for slot, role in self._slots.items() if role not in ("daemon", "hooker")])

    def _freeze(self, slot, chance):
        process = self._running.get(slot)
        self._signal(slot, signal.SIGSTOP)
        yield chance.choice((0.2, 1, 2.5))
        if process:
            process.send_signal(signal.SIGCONT)

    def _signal(self, slot, number):
        if process := self._running.get(slot):
            process.send_signal(number)

    def _start(self, slot, **settings):
        name = f"{slot}.{next(self._lives)}"
        arguments = (self._slots[slot], name, json.dumps(self._settings | settings))
        self._running[slot] = subprocess.Popen(
            [sys.executable, "-m", "torture.actors", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=self._pipe,
            env=self._environment,
            cwd=self._shop,
            process_group=0,
        )
        self._running[slot].name = name

    def _end(self, slot):
        if process := self._running.pop(slot, None):
            self._kill(process)

    def _kill(self, process):
        if process.poll() is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)  # With the hook or the git that it runs.
        self._note("exit", by=process.name, status=process.wait())

    def _revive(self):
        for slot in self._slots:
            if slot in self._running and self._running[slot].poll() is not None:
                self._end(slot)
            if slot not in self._running and slot not in self._benched:
                self._start(slot)

    def _await_all_at_work(self, phase):
        since = len(self.history)

        def idle():
            served = (each for each in self.history[since:] if each["kind"] in ("event", "hook") or _is_served(each))
            return self._slots.keys() - {"daemon", *(each["by"].partition(".")[0] for each in served)}

        self._await(idle, phase)

    def _await_followers(self):
        for slot, role in self._slots.items():
            if role not in ("daemon", "follower"):
                self._benched.add(slot)
                self._end(slot)
        try:
            # This process has the true clock, so it names no expiry.
            fields = {"event_type": "note", "summary": "last", "idempotency_key": "last"}
            last = Client(self.home.path, timeout=20)._transport.call("broadcast", fields)["events"][0]["id"]
        except SulcusError as error:
            self._note("stuck", phase="end", slots=[error.message[:300]])
            return

        def behind():
            done = {each["by"] for each in self.history if each["kind"] == "event" and each["id"] == last}
            return {each.name for slot, each in self._running.items() if slot != "daemon"} - done

        self._await(behind, "end")

    def _await(self, missing, phase):
        deadline = time.monotonic() + RECOVERY_SECONDS
        while slots := missing():
            if time.monotonic() > deadline:
                self._note("stuck", phase=phase, slots=sorted(slots))
                return
            self._revive()
            time.sleep(0.1)

    def _note(self, kind, **fields):
        os.write(self._pipe, json.dumps({"kind": kind, "at": time.monotonic(), **fields}).encode() + b"\n")

    def _read(self, descriptor):
        with open(descriptor) as pipe:
            for line in pipe:
                self.history.append(json.loads(line))


def _is_served(entry):
    return entry["kind"] == "answered" and not entry["error"] and entry["mode"] == "daemon"
