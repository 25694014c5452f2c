"""The client library of sulcusd. The names in `__all__` and `sulcusd_client.types` are public; the rest is internal."""

from sulcusd import __version__
from sulcusd.errors import SulcusError

__all__ = ["AsyncClient", "Client", "SulcusError", "__version__"]

# The hook imports this package at every tool call, so the clients, and even `typing`, load only when asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .async_client import AsyncClient
    from .client import Client
else:

    def __getattr__(name: str) -> object:
        if name == "Client":
            from .client import Client

            return Client
        if name == "AsyncClient":
            from .async_client import AsyncClient

            return AsyncClient
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
