"""Opening one SQLite file safely: format checks, migrations, and errors that say what to do."""

import os
from collections.abc import Sequence

import apsw

from sulcusd import errors
from sulcusd.errors import SulcusError

_APPLICATION_ID = 0x53554C43  # "SULC"


def open_database(path: str, migrations: Sequence[str], durability: str, *, verify: bool = False) -> apsw.Connection:
    """Open the file at the newest format. `migrations[n]` takes format n to n + 1."""
    if _size(path) == 0 and _size(path + "-wal") > 0:
        # SQLite would take this for a new database and delete the log.
        raise corrupt(path, "the file is empty or missing, but its write-ahead log is not")
    db = None
    try:
        db = apsw.Connection(path)
        # Until the file is known to be ours and whole, even closing it must not write to it.
        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        db.set_busy_timeout(200)
        version = _check_format(db, path, len(migrations))
        if verify and (finding := db.execute("PRAGMA quick_check(1)").get) != "ok":
            raise corrupt(path, " ".join(finding.split()))
        db.execute(f"PRAGMA journal_mode=WAL; PRAGMA synchronous={durability}").fetchall()
        if version < len(migrations):
            with db:
                for step in migrations[version:]:
                    db.execute(step)
                db.execute(f"PRAGMA application_id={_APPLICATION_ID}; PRAGMA user_version={len(migrations)}")
    except BaseException as error:
        if db:
            db.close()
        if isinstance(error, apsw.Error):
            raise explain(error, path) from error
        raise
    return db


def close_database(db: apsw.Connection, *, checkpoint: bool) -> None:
    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int(not checkpoint))
    db.close()


def explain(error: apsw.Error, path: str) -> SulcusError:
    if isinstance(error, apsw.CorruptError | apsw.NotADBError):
        return corrupt(path, str(error))
    if isinstance(error, apsw.FullError) or _is_disk_full(path):
        return SulcusError(
            errors.STORE_FULL, f"The disk that holds {path} is full, so nothing was written. Free some space."
        )
    if isinstance(error, apsw.BusyError):
        return SulcusError(errors.BUSY, f"Another program has {path} locked, so nothing was written. Close it.")
    if isinstance(error, apsw.ReadOnlyError | apsw.CantOpenError | apsw.PermissionsError):
        return SulcusError(
            errors.PERMISSION_DENIED, f"{path} cannot be written ({error}). Check its permissions, or the sandbox."
        )
    return SulcusError(errors.STORE_FAILED, f"{path} failed ({error}), so nothing was written. Check the disk.")


def corrupt(path: str, reason: str) -> SulcusError:
    return SulcusError(
        errors.STORE_CORRUPT,
        f"{path} is damaged ({reason}) and was left as it is. Restore a copy, or stop the daemon and move "
        f"{os.path.basename(path)}* out of that directory to start afresh.",
    )


def _check_format(db: apsw.Connection, path: str, newest: int) -> int:
    version: int = db.execute("PRAGMA user_version").get
    is_blank = version == 0 and not db.execute("SELECT count(*) FROM sqlite_schema").get
    if not is_blank and (version <= 0 or db.execute("PRAGMA application_id").get != _APPLICATION_ID):
        raise corrupt(path, "it is another program's database")
    if version > newest:
        raise SulcusError(
            errors.STORE_TOO_NEW,
            f"{path} has format {version} and this sulcusd reads up to {newest}. It was left as it is. "
            "Upgrade sulcusd.",
        )
    return version


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.exists(path) else 0


def _is_disk_full(path: str) -> bool:
    """SQLite reports a full disk as an I/O error when it is the shared-memory file that cannot grow."""
    try:
        return os.statvfs(os.path.dirname(path)).f_bavail == 0
    except OSError:
        return False
