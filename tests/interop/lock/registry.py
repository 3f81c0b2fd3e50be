"""A loopback HTTP server for the files that a test puts on it."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote


class Registry(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages: dict[str, tuple[str, bytes]] = {}
        self.asked: list[str] = []
        # A pattern for the paths that get status 503.
        self.failing = "$^"
        # The Authorization header that it wants.
        self.login: str | None = None
        self.download_began = threading.Event()
        # Clear this to hold an installer in mid-download.
        self.downloads_flow = threading.Event()
        self.downloads_flow.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add_download(self, name: str, content: bytes) -> str:
        self.pages[f"/{name}"] = ("application/octet-stream", content)
        return f"{self.url}/{name}"

    def add_json(self, path: str, content: object) -> None:
        self.pages[path] = ("application/json", json.dumps(content).encode())

    def json_at(self, path: str) -> Any:
        return json.loads(self.pages.get(path, ("", b"{}"))[1])

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: Registry

    def do_HEAD(self) -> None:
        self.send_head()

    def do_GET(self) -> None:
        if self.path.endswith((".tgz", ".whl")):
            self.server.download_began.set()
            self.server.downloads_flow.wait()
        self.wfile.write(self.send_head())

    def do_POST(self) -> None:
        # npm's own audit sends a compressed body.
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.asked.append(body.decode(errors="replace"))
        self.wfile.write(self.send_head())

    def send_head(self) -> bytes:
        self.server.asked.append(self.path)
        kind, content = self.server.pages.get(unquote(self.path), ("text/plain", b""))
        if self.server.login not in (None, self.headers["Authorization"]):
            status, content = 401, b""
        elif re.match(self.server.failing, self.path):
            status, content = 503, b""
        else:
            status = 200 if content else 404
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", "no-cache")
        self.end_headers()
        return content

    def log_message(self, format: str, *args: object) -> None:
        pass
