"""Which process runs a session, and what follows from that. psutil is imported only when a process is looked at."""

from typing import TYPE_CHECKING

from sulcusd import errors
from sulcusd.bus.records import Process
from sulcusd.bus.state import Beat, Bus
from sulcusd.engine.call import Call
from sulcusd.engine.params import FromProcess
from sulcusd.errors import SulcusError
from sulcusd.home import pid_space

if TYPE_CHECKING:
    from sulcusd.harness.processes import Host


def find(call: Call, p: FromProcess, harness: str) -> "Host | None":
    if not (pid := p.parent_pid) or p.pid_space != pid_space():
        return None
    from sulcusd.harness import processes

    return call.fact("host", lambda: processes.find_host(pid, harness), slow=False)


def bind(call: Call, p: FromProcess, beat: Beat, switch: str | None) -> None:
    """Put the caller's process into the beat, and settle with the sessions that it ran before."""
    bus, host = call.bus, find(call, p, beat.harness or "")
    if host is None:
        beat.is_watched = False
        return
    others = [
        session
        for session in bus.active.values()
        if session.process == host.process and session.parent_id is None and session.session_id != beat.session_id
    ]
    is_shared = False
    for other in others:
        if switch and other.is_watched:
            bus.end(other)
        else:
            bus.unwatch(other)
            is_shared = True
    beat.process, beat.is_watched = host.process, host.is_own and not is_shared
    # Codex's terminals share a process, and it does not say which conversation was cleared, nor soon that it has ended.
    if switch == "clear" and beat.harness == "codex" and bus.sessions.get(beat.session_id) is None:
        here = [other for other in others if other.status == "idle" and other.workspace_root == beat.workspace_root]
        if here:
            bus.displace(here[-1])


def check_belongs(call: Call, p: FromProcess, harness: str, session_id: str) -> None:
    """An MCP server speaks only for sessions of the harness that started it."""
    session = call.bus.sessions.get(session_id)
    if session and (session.harness != harness or _is_another(call, p, harness, session.process)):
        raise SulcusError(
            errors.PERMISSION_DENIED, f"Session {session.name} is not run by the harness that started this MCP server."
        )


def check(bus: Bus, process: Process) -> None:
    from sulcusd.harness import processes

    if not (is_running := processes.is_running(process)):
        for session in [session for session in bus.watched.values() if session.process == process]:
            if is_running is None:
                bus.unwatch(session)
            else:
                bus.end(session)


def _is_another(call: Call, p: FromProcess, harness: str, process: Process | None) -> bool:
    if process is None or (process.pid, process.space) == (p.parent_pid, p.pid_space):
        return False
    from sulcusd.harness import processes

    host = find(call, p, harness)
    return not (host and host.process == process) and processes.is_running(process) is not False
