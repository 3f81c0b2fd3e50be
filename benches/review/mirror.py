"""A loopback registry that repeats those of npm and uv, and can add an edited release.

It keeps every answer in a folder, so it also works where there is no network.
"""

import base64
import hashlib
import json
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin

SIMPLE_JSON = "application/vnd.pypi.simple.v1+json"
Document = dict[str, Any]


def upstreams() -> dict[str, str]:
    def output(*command: str) -> str:
        with tempfile.TemporaryDirectory() as empty:
            return subprocess.run(
                command, cwd=empty, input="", capture_output=True, text=True, check=True
            ).stdout

    indexes = output("uv", "pip", "compile", "-", "--emit-index-url", "--no-header", "--offline")
    return {"npm": output("npm", "config", "get", "registry").strip(), "pypi": indexes.split()[1]}


class Mirror:
    def __init__(self, folder: Path, delay: float = 0) -> None:
        """Each answer waits `delay` seconds, as one from a real registry would."""
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.upstream = folder, upstreams()
        self.edited: dict[str, Document] = {}
        self.archives: dict[str, bytes] = {}
        self.rewritten: dict[str, bytes] = {}
        mirror = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self) -> None:
                time.sleep(delay)
                body = mirror.answer(unquote(self.path)[1:])
                is_a_file = self.path.startswith("/file/")
                tag = f'"{hashlib.sha1(body or b"").hexdigest()}"'
                is_known = body is not None and self.headers["If-None-Match"] == tag
                self.send_response(404 if body is None else 304 if is_known else 200)
                kind = SIMPLE_JSON if self.path.startswith("/pypi/") else "application/json"
                self.send_header("Content-Type", "application/octet-stream" if is_a_file else kind)
                self.send_header("Cache-Control", "max-age=31536000" if is_a_file else "no-cache")
                self.send_header("ETag", tag)
                self.send_header("Content-Length", str(0 if is_known else len(body or b"")))
                self.end_headers()
                if self.command == "GET" and not is_known:
                    self.wfile.write(body or b"")

            def do_HEAD(self) -> None:
                self.do_GET()

            def do_POST(self) -> None:
                self.rfile.read(int(self.headers["Content-Length"]))
                self.send_error(404)

            def log_message(self, *_: object) -> None:
                pass

        ThreadingHTTPServer.request_queue_size = 256
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.url = f"http://127.0.0.1:{server.server_port}"

    def variables(self) -> dict[str, str]:
        return {
            "npm_config_registry": f"{self.url}/npm/",
            "UV_DEFAULT_INDEX": f"{self.url}/pypi/simple",
        }

    def download(self, url: str, accept: str = "*/*") -> bytes | None:
        kept = self.folder / hashlib.sha256(url.encode()).hexdigest()
        if not kept.exists():
            try:
                with urllib.request.urlopen(
                    urllib.request.Request(url, headers={"Accept": accept})
                ) as response:
                    content = response.read()
            except urllib.error.URLError:
                return None
            with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
                file.write(content)
            Path(file.name).rename(kept)
        return kept.read_bytes()

    def link(self, url: str) -> str:
        encoded, name = base64.urlsafe_b64encode(url.encode()).decode(), url.rsplit("/", 1)[1]
        return f"{self.url}/file/{encoded}/{name}"

    def file(self, link: str) -> bytes | None:
        url = base64.urlsafe_b64decode(link.split("/")[-2]).decode()
        return self.archives.get(url) or self.download(url)

    def add_archive(self, name: str, content: bytes) -> str:
        url = f"edited/{hashlib.sha256(content).hexdigest()}/{name}"
        self.archives[url] = content
        return self.link(url)

    def document(self, registry: str, name: str) -> Document | None:
        """What the upstream has of a package, with links that lead here."""
        base = self.upstream[registry].rstrip("/")
        url = f"{base}/{name.replace('/', '%2f')}" if registry == "npm" else f"{base}/{name}/"
        content = self.download(url, "application/json" if registry == "npm" else SIMPLE_JSON)
        if content is None:
            return None
        document: Document = json.loads(content)
        if registry == "npm":
            for release in document["versions"].values():
                release["dist"]["tarball"] = self.link(release["dist"]["tarball"])
        else:
            for file in document["files"]:
                file["url"] = self.link(urljoin(url, file["url"]).split("#")[0])
                for member in ["core-metadata", "dist-info-metadata", "data-dist-info-metadata"]:
                    file.pop(member, None)
        return document

    def answer(self, path: str) -> bytes | None:
        registry, _, name = path.replace("pypi/simple/", "pypi/").rstrip("/").partition("/")
        if registry == "file":
            return self.file(path)
        if registry not in self.upstream or name.count("/") > name.startswith("@"):
            return None
        key = f"{registry}/{name}"
        if key in self.edited:
            return json.dumps(self.edited[key]).encode()
        if key not in self.rewritten and (document := self.document(registry, name)):
            self.rewritten[key] = json.dumps(document).encode()
        return self.rewritten.get(key)
