"""What a storm has left in the store."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import apsw
import msgpack

from sulcusd_client import Client, SulcusError

# The ring is small, so that pruning and gaps are tested too. This keeps every event, in the event's own transaction.
_WITNESS = """
CREATE TABLE witness (id INTEGER, body BLOB);
CREATE TRIGGER witness AFTER INSERT ON events BEGIN INSERT INTO witness VALUES (new.id, new.body); END
"""


class Remains(NamedTuple):
    events: list  # Of (id, summary), in the order of their commits.
    nodes: list  # Of (id, call, how many relationships it has).
    damage: list
    log: str


def install_witness(home):
    with closing(apsw.Connection(f"{home.store}/bus.db")) as db:
        db.execute(_WITNESS)


def read(home):
    events, nodes, damage = [], [], []
    try:
        client = Client(home.path, timeout=30)
        client.status()
        nodes = client.cypher("MATCH (n:W) OPTIONAL MATCH (n)-[r]->() RETURN id(n), n.call, count(r)")["rows"]
    except SulcusError as error:
        damage.append(error.message)
    for path in Path(home.store).rglob("*.db"):
        try:
            with closing(apsw.Connection(str(path))) as db:
                damage += [f"{path.name}: {row}" for (row,) in db.execute("PRAGMA integrity_check") if row != "ok"]
                if path.name == "bus.db":
                    rows = db.execute("SELECT id, body FROM witness ORDER BY rowid")
                    events = [(id, msgpack.unpackb(body)["summary"][:200]) for id, body in rows]
        except apsw.Error as error:
            damage.append(f"{path.name}: {error}")
    log = "".join(path.read_text(errors="replace") for path in Path(home.path).glob("sulcusd.log*"))
    return Remains(events, nodes, damage, log)
