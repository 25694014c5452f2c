"""Direct mode: one request on the caller's own engine, under the store lock."""

from sulcusd import config
from sulcusd.engine.call import Request
from sulcusd.engine.dispatcher import Clock, Engine
from sulcusd.errors import SulcusError
from sulcusd.home import Home
from sulcusd.locks import DirectoryLock, no_fork


class DirectCall:
    def __init__(self, home: Home, method: str, params: bytes, clock: Clock) -> None:
        self._home = home
        self._clock = clock
        self._request = Request(method, params)

    def attempt(self) -> bytes | None:
        """The encoded result, or None if someone else owns the store just now."""
        self._home.create()
        settings = config.load(self._home.config)
        while self._run(settings) and self._request.waiting:
            self._request.find_fact()
        if isinstance(self._request.outcome, SulcusError):
            raise self._request.outcome
        return self._request.outcome

    def _run(self, settings: config.Config) -> bool:
        lock = DirectoryLock(self._home.store)
        if not no_fork.acquire(timeout=0.05):
            return False
        try:
            if not lock.acquire():
                return False
            engine = Engine(self._home, settings, self._clock)
            try:
                for _ in engine.check_processes():
                    pass
                engine.execute([self._request], snapshot=True)
            finally:
                engine.close()
            return True
        except OSError as error:
            raise self._home.unusable(error) from error
        finally:
            lock.release()
            no_fork.release()
