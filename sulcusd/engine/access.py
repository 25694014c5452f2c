"""What a key may do. The dispatchers ask here before any handler runs; the owner may do everything."""

import re
from typing import TYPE_CHECKING, Any

from sulcusd import errors
from sulcusd.engine.call import Call, Caller
from sulcusd.errors import SulcusError

if TYPE_CHECKING:
    from sulcusd.bus.records import Event
    from sulcusd.engine.operations import Operation


def permit(caller: Caller, operation: "Operation", p: Any) -> None:
    """Check the right that the operation needs, and put the key's own name on the parameters. Call it once."""
    if caller.key is None:
        return
    if operation.right == "owner" or getattr(p, "allow_mass_delete", False):
        raise SulcusError(errors.PERMISSION_DENIED, "Only the owner may do this, with the `sulcus` command.")
    if operation.right == "admin":
        require_admin(caller)
    if operation.right == "tenant" and caller.readable is not None:
        raise SulcusError(errors.PERMISSION_DENIED, "This needs a key that is not limited to namespaces.")
    p.agent_label = (operation.in_graph and p.agent_label) or caller.key
    if p.idempotency_key:
        p.idempotency_key = f"{caller.key}\n{p.idempotency_key}"  # Or one key could ask for another's receipt.


def require_admin(caller: Caller) -> None:
    if not caller.is_admin:
        raise SulcusError(errors.PERMISSION_DENIED, "This needs an admin key: `sulcus keys create NAME --admin`.")


def admit(call: Call, operation: "Operation", p: Any) -> None:
    """Check the session and the namespaces that a request of the bus names."""
    caller = call.caller
    if caller.key is None:
        return
    if operation.speaks:
        # An admin may read as any session, and edit what it subscribes to.
        is_overseen = caller.is_admin and (not operation.writes or operation.name == "subscriptions")
        check_session(call, getattr(p, "session_id", None) or getattr(p, "server_id", ""), is_overseen=is_overseen)
    if (namespace := getattr(p, "namespace", None)) is not None:
        namespace = namespace.strip()
        if operation.writes:
            check_writable(caller, namespace)
        elif not caller.may_read(namespace) or (caller.readable is None and namespace not in call.bus.namespaces()):
            raise _no_namespace()
    subscribed = getattr(p, "subscribed_namespaces", None) or getattr(p, "namespaces", None) or ()
    if not all(caller.may_read(name.strip()) for name in subscribed):
        raise _no_namespace()


def check_session(call: Call, session_id: str, *, is_overseen: bool = False) -> None:
    if not is_overseen and re.fullmatch(r"goal-[0-9a-f]{12}", session_id):
        raise SulcusError(errors.PERMISSION_DENIED, "That session_id is of the kind that goals have. Use another.")
    if session := call.bus.sessions.get(session_id):
        if not call.caller.may_read(session.namespace):
            raise _no_namespace()
        if session.key != call.caller.key:
            if not is_overseen:
                raise SulcusError(errors.PERMISSION_DENIED, "That session is not this key's. Use another session_id.")
            if not call.caller.may_write(session.namespace):
                raise _no_namespace()


def check_writable(caller: Caller, namespace: str) -> str:
    if not caller.may_write(namespace):
        raise _no_namespace()
    return namespace


def home_namespace(caller: Caller) -> str | None:
    """Where a key that is limited to namespaces writes when it names none."""
    return None if caller.writable is None else check_writable(caller, next(iter(caller.writable), ""))


def may_see(call: Call, event: "Event") -> bool:
    caller = call.caller
    if event.origin == "message" and not caller.is_admin:
        return any((session := call.bus.sessions.get(each)) and session.key == caller.key for each in event.sessions)
    return all(map(caller.may_read, (event.namespace, *event.namespaces)))


def _no_namespace() -> SulcusError:
    """The same words for one that is forbidden and one that does not exist."""
    return SulcusError(errors.NOT_FOUND, "There is no such namespace for this key.")
