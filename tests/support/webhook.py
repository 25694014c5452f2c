"""A webhook receiver on loopback."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Delivery(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def payload(self):
        return json.loads(self.body)


class Receiver:
    """`answers` are used in turn, and then 200. One is a status, "hang", or "drip" for headers that never end."""

    def __init__(self):
        self.deliveries, self.answers, self.released = [], [], threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                answer = receiver.answers.pop(0) if receiver.answers else 200
                receiver.deliveries.append(Delivery(self.path, dict(self.headers), body))
                with suppress(OSError):
                    if answer == "hang":
                        receiver.released.wait()
                    while answer == "drip" and not receiver.released.wait(0.02):
                        self.wfile.write(b"H")
                    self.send_response(answer if isinstance(answer, int) else 200)
                    self.send_header("Location", "/elsewhere")
                    self.end_headers()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()
