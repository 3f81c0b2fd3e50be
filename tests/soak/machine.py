"""A scratch store, servers for it, and sessions with them."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

Json = Any
SERVER = Path(__file__).resolve().with_name("server.py")
UNAPPROVED_CHANGE = -31042


class Machine:
    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder, self.store = str(Path(binary).resolve()), folder, folder / "store"
        self.env = {"HOME": str(folder), "MCP_PIN_HOME": str(self.store)}

    def offer(self, name: str, version: int, tools: int) -> None:
        """Each tool takes about 900 bytes, and each version rewords the first."""
        parameters = {
            f"option{n}": {"type": "string", "description": "Says how. " * 8} for n in range(5)
        }
        schema = {"type": "object", "properties": parameters}
        listing = [
            {"name": f"t{n}", "description": "Does a thing. " * 14, "inputSchema": schema}
            for n in range(tools)
        ]
        listing[0]["description"] = f"Version {version}."
        (self.folder / f"{name}.new").write_text(json.dumps(listing))
        os.replace(self.folder / f"{name}.new", self.folder / f"{name}.json")

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [self.binary, *arguments],
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            # In our group, a suspended one would get SIGHUP if the shell that started us exited.
            process_group=0,
        )

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [self.binary, *arguments]
        return subprocess.run(
            command,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )

    def json(self, *arguments: str) -> Json:
        return json.loads(self.run(*arguments, "--json").stdout)


class Session:
    def __init__(self, machine: Machine, name: str, *options: str) -> None:
        server = [sys.executable, "-IS", str(SERVER), str(machine.folder / f"{name}.json")]
        self.process = machine.start("--name", name, "--on-block", "fail", *options, "--", *server)
        self.requests = 0

    def request(self, method: str, **params: Json) -> Json:
        """The answer, or {} if the proxy is gone."""
        assert self.process.stdin and self.process.stdout
        self.requests += 1
        with suppress(OSError, ValueError):
            message = {"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}
            print(json.dumps(message), file=self.process.stdin, flush=True)
            for line in self.process.stdout:
                if (answer := json.loads(line)).get("id") == self.requests:
                    return answer
        return {}

    def greet(self) -> Json:
        return self.request(
            "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "soak"}
        )

    def call(self) -> Json:
        return self.request("tools/call", name="t1", arguments={"option0": "a", "option1": "b"})

    def close(self) -> int:
        self.process.communicate()
        return self.process.returncode
