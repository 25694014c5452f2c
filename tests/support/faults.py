"""Taking a safeguard out of the product, and killing it at a commit, in the process that calls these."""

import os
import signal
import time
from contextlib import contextmanager


def leave_out(fault):
    from sulcusd.engine.dispatcher import Engine
    from sulcusd.locks import DirectoryLock
    from sulcusd.store.bus import BusStore

    acquire, commit = DirectoryLock.acquire, Engine._commit
    if fault == "store lock":
        DirectoryLock.acquire = lambda lock, *a, **k: lock._path.endswith("/store") or acquire(lock, *a, **k)
    elif fault == "commit before reply":
        Engine._commit = lambda engine, receipts, **k: k["snapshot"] and commit(engine, receipts, **k)
    elif fault == "receipts":
        BusStore.add_receipt = lambda *_: None
    else:
        assert fault is None


def watch_commits(die, at):
    from sulcusd.store.bus import BusStore

    add_events, transaction, added = BusStore.add_events, BusStore.transaction, []

    def counted(store, tenant, events):
        added.extend(events)
        add_events(store, tenant, events)

    def die_if(moment):
        if die == moment and len(added) >= at:
            os.kill(os.getpid(), signal.SIGKILL)

    @contextmanager
    def watched(store):
        time.sleep(0.002)  # Between reading and writing is where a rival would do harm, so give it the processor.
        with transaction(store):
            yield
            die_if("before")
        die_if("after")

    BusStore.add_events, BusStore.transaction = counted, watched
