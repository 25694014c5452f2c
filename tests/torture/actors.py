"""The processes of a storm: `python -m torture.actors ROLE NAME SETTINGS_JSON`.

All of them write to one pipe, whose order is the history's. A call is noted before it is sent and after its answer.
"""

import json
import os
import random
import subprocess
import sys
import time
from itertools import count

from sulcusd import limits
from sulcusd.home import Home
from sulcusd_client import Client, SulcusError
from support import BIN
from support.faults import leave_out, watch_commits
from support.harness import recorded

RESOURCES = ("port:1", "port:2")


class Actor:
    def __init__(self, name, settings):
        self.name = name
        self.slot = name.partition(".")[0]  # It outlives the process, as a session does.
        self.random = random.Random(f"{settings['seed']} {name}")
        self.client = Client(session_id=self.slot, timeout=2)
        self._calls = count()

    def note(self, kind, **fields):
        os.write(1, json.dumps({"kind": kind, "by": self.name, "at": time.monotonic(), **fields}).encode() + b"\n")

    def call(self, operation, send, **fields):
        """`send` gets a name that no other call has. Returns its result, or None after an error."""
        call = f"{self.name}-{next(self._calls)}"
        self.note("sent", call=call, operation=operation, **fields)
        result = error = message = None
        try:
            result = send(call)
        except SulcusError as refusal:
            error, message = refusal.code, refusal.message[:300]
        self.note("answered", call=call, result=result, error=error, message=message, mode=self.client.mode)
        # The store's lock has no queue, so a writer that never let go would starve the others.
        time.sleep(self.random.uniform(0, 0.05 if error or self.client.mode == "direct" else 0.01))
        return result

    def daemon(self):
        from sulcusd.daemon import lifecycle

        try:
            lifecycle.run(Home())
        except SulcusError as error:
            self.note("start failed", error=error.code, message=error.message[:300])

    def broadcaster(self):
        while True:
            self.call("broadcast", lambda call: self.client.broadcast("note", call, "load")["events"][0]["id"])

    def grapher(self):
        def run(query, **params):
            return self.client.cypher(query, params)["rows"][0][0]

        while True:
            node = self.call("create", lambda call: run("CREATE (n:W {call: $c})-[:R]->(:End) RETURN id(n)", c=call))
            if node and self.random.random() < 0.3:  # Deleting the newest is what tempts a store to reuse its id.
                query = "MATCH (n:W)-->(end) WHERE id(n) = $id DETACH DELETE n, end RETURN count(*)"
                self.call("delete", lambda _, node=node, query=query: run(query, id=node), node=node)

    def claimant(self):
        def holders(_):
            return [[claim["resource"], claim["session_id"]] for claim in Client(timeout=2).status(limit=0)["claims"]]

        while True:
            while not self.call("release", lambda _: bool(self.client.release(RESOURCES))):
                pass
            wanted = self.random.choice(RESOURCES)
            if self.call("claim", lambda _, wanted=wanted: self.client.claim([wanted])["granted"], resource=wanted):
                time.sleep(self.random.choice((0, 0.05, 0.5)))
            self.call("holders", holders)

    def follower(self):
        while True:
            try:
                stream = Client(timeout=2).stream()
                break
            except SulcusError:
                time.sleep(0.05)
        while True:
            try:
                event = next(stream)
            except SulcusError as error:
                self.note("stream failed", error=error.code, message=error.message[:300])
                time.sleep(0.05)
            else:
                is_gap = event["event_type"] == "bus.gap"
                self.note("gap" if is_gap else "event", id=event["id"], summary=event["summary"][:200])

    def hooker(self):
        names = ("UserPromptSubmit", "PreToolUse-Edit", "PostToolUse-Edit", "PreToolUse-Bash", "PostToolUse-Bash")
        while True:
            session = f"hooked-{self.random.randrange(3)}"
            payload = recorded("claude-code", self.random.choice(names), os.getcwd(), session_id=session)
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            with subprocess.Popen([BIN / "sulcus-hook", "claude"], bufsize=0, **pipes) as hook:
                # More than a pipe holds, so the time counts from when the hook reads and not from Python's start.
                hook.stdin.write(b" " * 70_000)
                started = time.monotonic()
                try:
                    output, complaint = hook.communicate(json.dumps(payload).encode(), limits.HOOK_SECONDS + 10)
                except subprocess.TimeoutExpired:
                    hook.kill()
                    output, complaint = hook.communicate()
            seconds = time.monotonic() - started
            is_clean = not complaint and (not output or output.startswith(b'{"hookSpecificOutput"'))
            self.note("hook", status=hook.returncode, seconds=seconds, is_clean=is_clean)
            time.sleep(self.random.uniform(0, 0.2))


if __name__ == "__main__":
    role, name, settings = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
    leave_out(settings["fault"])
    watch_commits(settings.get("die"), settings.get("at"))
    getattr(Actor(name, settings), role)()
