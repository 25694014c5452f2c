"""A MessagePack-RPC client that knows nothing of sulcusd."""

import socket
from contextlib import suppress

import msgpack


def frame(call_id, method, **params):
    return msgpack.packb([0, call_id, method, [params]])


class Rpc:
    def __init__(self, home):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(30)
        home.reach_socket(self.socket.connect)
        self._unpacker = msgpack.Unpacker()

    def send(self, data):
        self.socket.sendall(data)

    def receive(self):
        """The next message, or None once the daemon has closed the connection."""
        while (message := next(self._unpacker, None)) is None:
            data = b""
            with suppress(ConnectionResetError):
                data = self.socket.recv(65536)
            if not data:
                return None
            self._unpacker.feed(data)
        return message

    def call(self, method, **params):
        self.send(frame(1, method, **params))
        kind, call_id, error, result = self.receive()
        assert (kind, call_id, error) == (1, 1, None)
        return result

    def __del__(self):
        self.socket.close()
