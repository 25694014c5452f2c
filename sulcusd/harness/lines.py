"""The wording of the peers block. Everything that a peer chose passes through `data`."""

import re
import unicodedata

from sulcusd.bus.presence import may_read_intent
from sulcusd.bus.records import Event, Holding, Memory, Session
from sulcusd.bus.territory import Holder, kind
from sulcusd.text import age, one_line

OPENING, CLOSING = "<sulcus-peers>", "</sulcus-peers>"
MEMORIES_OPENING, MEMORIES_CLOSING = "<sulcus-memories>", "</sulcus-memories>"
GAP = "- [GAP] Some broadcasts were dropped before they reached this session."

_OWN_TAGS = r"conflict|overlap|peer|gap|shared|message|territory\.\w+|intent\.\w+"
_POSED_TAG = re.compile(rf"(?i)\[\s*({_OWN_TAGS})\s*\]")
_DELIMITERS = str.maketrans({"<": "‹", ">": "›", "`": "'", '"': "'"})
_NAMED = 3


def data(text: str, limit: int) -> str:
    """One bounded line that can neither close the block, leave its quotes, nor carry one of our tags."""
    line = one_line(unicodedata.normalize("NFKC", text[: 4 * limit]), limit)
    return _POSED_TAG.sub(r"(\1)", line.translate(_DELIMITERS))


def conflict(session: Session, holding: Holding, rivals: list[Holder], now: float) -> str:
    edits = [
        f"{peer.name} {_where(holding, held, peer)}, {age(now - held.touched_at)} ago" for peer, held in rivals[:_NAMED]
    ]
    others = "; and others" if len(rivals) > _NAMED else ""
    namespaces = _namespaces([session, *(peer for peer, _ in rivals)])
    return (
        f"- [CONFLICT] `{_path(holding.file.path, 160)}` active in [{namespaces}]: "
        f"also edited by {'; '.join(edits)}{others}"
    )


def overlap(session: Session, peer: Session, terms: list[str]) -> str:
    shared = ", ".join(data(term, 40) for term in terms[:6])
    return f"- [OVERLAP] [{_namespaces([session, peer])}] share focus on: [{shared}]"


def peer(reader: Session, session: Session, now: float) -> str:
    about = f"{_label(session.harness or 'agent')}, ns={_label(session.namespace)}, {age(now - session.last_seen)}"
    intent = f': "{data(session.intent, 160)}"' if session.intent and may_read_intent(reader, session) else ""
    files = _files([holding.file.path for holding in session.territory])
    return f"- [PEER] {session.name} ({about}){intent}" + (f" | files: {files}" if files else "")


def broadcast(event: Event) -> str:
    tag = "broadcast" if re.match(rf"(?i){_OWN_TAGS}", event.event_type) else event.event_type.lower()
    files = f" [files: {_files(list(event.files_touched))}]" if event.files_touched else ""
    return f"- [{tag}] ({_label(event.agent_label)}/{_label(event.namespace)}) {data(event.summary, 400)}{files}"


def memory(kept: Memory, now: float) -> str:
    about = f" `{_path(kept.file, 120)}`:" if kept.file else ""
    return f'- ({_label(kept.agent)}, {age(now - kept.at)} ago){about} "{data(kept.text, 600)}"'


def _where(own: Holding, held: Holding, peer: Session) -> str:
    found = kind(own.file, held.file)
    if found == "other_checkout":
        on_branch = peer.git_branch and peer.workspace_root == held.file.checkout
        return "in another checkout" + (f" (branch {_label(peer.git_branch or '')})" if on_branch else "")
    return "in this checkout" if found == "same_checkout" else "in an unknown checkout"


def _namespaces(sessions: list[Session]) -> str:
    return ", ".join(map(_label, list(dict.fromkeys(session.namespace for session in sessions))[:4]))


def _label(text: str) -> str:
    """A name that stands between our own brackets."""
    return re.sub(r"[][()]", "_", data(text, 48))


def _files(paths: list[str]) -> str:
    more = f" +{len(paths) - _NAMED} more" if len(paths) > _NAMED else ""
    return ", ".join(_path(path, 80) for path in paths[:_NAMED]) + more


def _path(path: str, limit: int) -> str:
    """Cut at the front: a path's end says the most."""
    return data(path, limit) if len(path) <= limit else "…" + data(path[1 - limit :], limit)
