"""The bus's file. It stores encoded records and knows nothing of their rules."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import apsw

from sulcusd import errors, limits
from sulcusd.errors import SulcusError
from sulcusd.store.database import close_database, explain, open_database

FILE_NAME = "bus.db"

MIGRATIONS = (
    """
    CREATE TABLE tenants (
        tenant TEXT PRIMARY KEY, last_event_id INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE records (
        tenant TEXT NOT NULL, kind TEXT NOT NULL, key TEXT NOT NULL, body BLOB NOT NULL, UNIQUE (tenant, kind, key)
    );
    CREATE TABLE last_seen (
        tenant TEXT, session_id TEXT, at REAL NOT NULL, PRIMARY KEY (tenant, session_id)
    ) WITHOUT ROWID;
    CREATE TABLE events (
        tenant TEXT, id INTEGER, body BLOB NOT NULL, PRIMARY KEY (tenant, id)
    ) WITHOUT ROWID;
    CREATE TABLE receipts (
        tenant TEXT, key TEXT, expires_at REAL NOT NULL, reply BLOB NOT NULL, PRIMARY KEY (tenant, key)
    ) WITHOUT ROWID;
    """,
)


class BusStore:
    """Every method is called inside `reading` or `transaction`, which turn SQLite's errors into ours."""

    def __init__(self, directory: str, durability: str, *, verify: bool = False) -> None:
        self.path = f"{directory}/{FILE_NAME}"
        self._db = open_database(self.path, MIGRATIONS, durability, verify=verify)
        self._db.execute(f"PRAGMA journal_size_limit={8 << 20}").fetchall()
        self._damage: str | None = None

    def close(self) -> None:
        close_database(self._db, checkpoint=self._damage is None)

    def set_durability(self, durability: str) -> None:
        self._db.execute(f"PRAGMA synchronous={durability}")

    def checkpoint(self) -> None:
        """Sync the write-ahead log and copy it into the file, without keeping any writer waiting."""
        with self.reading():
            self._db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_PASSIVE)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (apsw.Error, UnicodeDecodeError) as error:
            raise self._noted(explain(error, self.path, self._db)) from error
        except SulcusError as error:
            self._noted(error)
            raise

    def _noted(self, error: SulcusError) -> SulcusError:
        if error.code == errors.STORE_CORRUPT:
            self._damage = error.message
        return error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._damage is not None:
            raise SulcusError(errors.STORE_CORRUPT, self._damage)
        with self.reading():
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    def tenants(self) -> list[str]:
        rows = self._db.execute("SELECT tenant FROM tenants UNION SELECT tenant FROM records")
        return [tenant for (tenant,) in rows]

    def records(self, tenant: str) -> Iterable[tuple[str, str, bytes]]:
        return self._db.execute("SELECT kind, key, body FROM records WHERE tenant=? ORDER BY rowid", (tenant,))

    def put_record(self, tenant: str, kind: str, key: str, body: bytes) -> None:
        self._db.execute(
            "INSERT INTO records VALUES (?,?,?,?) ON CONFLICT DO UPDATE SET body=excluded.body",
            (tenant, kind, key, body),
        )

    def drop_record(self, tenant: str, kind: str, key: str) -> None:
        self._db.execute("DELETE FROM records WHERE tenant=? AND kind=? AND key=?", (tenant, kind, key))

    def last_seen(self, tenant: str) -> dict[str, float]:
        return dict(self._db.execute("SELECT session_id, at FROM last_seen WHERE tenant=?", (tenant,)))

    def put_last_seen(self, tenant: str, seen: dict[str, float]) -> None:
        self._db.executemany("REPLACE INTO last_seen VALUES (?,?,?)", ((tenant, *pair) for pair in seen.items()))

    def drop_last_seen(self, tenant: str, session_id: str) -> None:
        self._db.execute("DELETE FROM last_seen WHERE tenant=? AND session_id=?", (tenant, session_id))

    def last_event_id(self, tenant: str) -> int:
        return self._db.execute("SELECT last_event_id FROM tenants WHERE tenant=?", (tenant,)).get or 0

    def events(self, tenant: str) -> list[bytes]:
        return [body for (body,) in self._db.execute("SELECT body FROM events WHERE tenant=? ORDER BY id", (tenant,))]

    def add_events(self, tenant: str, events: list[tuple[int, bytes]]) -> None:
        self._db.executemany("INSERT INTO events VALUES (?,?,?)", [(tenant, *event) for event in events])
        self._db.execute("REPLACE INTO tenants VALUES (?,?)", (tenant, events[-1][0]))

    def drop_events(self, tenant: str, through_id: int) -> None:
        self._db.execute("DELETE FROM events WHERE tenant=? AND id<=?", (tenant, through_id))

    def receipt(self, tenant: str, key: str) -> bytes | None:
        reply: bytes | None = self._db.execute("SELECT reply FROM receipts WHERE tenant=? AND key=?", (tenant, key)).get
        return reply

    def add_receipt(self, tenant: str, key: str, expires_at: float, reply: bytes) -> None:
        self._db.execute("INSERT INTO receipts VALUES (?,?,?,?)", (tenant, key, expires_at, reply))

    def drop_receipts(self, expired_before: float) -> int:
        """Drop a bounded number, so that the bus is not held up, and say how many."""
        self._db.execute(
            "DELETE FROM receipts WHERE (tenant, key) IN (SELECT tenant, key FROM receipts WHERE expires_at<? LIMIT ?)",
            (expired_before, limits.RECEIPTS_PER_PRUNE),
        )
        return self._db.changes()
