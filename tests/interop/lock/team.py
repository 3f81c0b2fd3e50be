"""A project with one server, and the machines of those who work on it."""

import json
import os
import pty
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecosystem import Ecosystem, Release

NAME = "greeter"
GREETING = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "0"},
}


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    # What the packages wrote in the journal meanwhile.
    ran: set[str]
    listed: bool = False


class Team:
    def __init__(self, binary: str, folder: Path, ecosystem: Ecosystem) -> None:
        self.binary = binary
        self.folder = folder
        self.ecosystem = ecosystem
        self.registry = ecosystem.registry
        self.project = folder / "project"
        self.project.mkdir()
        self.configure(ecosystem.command)

    def configure(self, command: tuple[str, ...], env: dict[str, str] | None = None) -> None:
        self.command = command
        servers = {NAME: {"command": command[0], "args": command[1:], "env": env or {}}}
        (self.project / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))

    def publish(self, *releases: Release) -> None:
        for release in releases:
            self.ecosystem.publish(release)

    def commit(self, release: Release) -> tuple[Path, str]:
        """Makes the release the head of the server's repository."""
        repository = self.folder / "repository"
        repository.mkdir(exist_ok=True)
        git = ["git", "-C", str(repository), "-c", "user.name=Test", "-c", "user.email=t@test"]
        subprocess.run([*git, "init", "--quiet", "--initial-branch=main"], check=True)
        subprocess.run([*git, "rm", "--quiet", "-r", "--ignore-unmatch", "."], check=True)
        for name, content in self.ecosystem.source(release).items():
            (repository / name).write_bytes(content)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "--quiet", "-m", str(release)], check=True)
        return repository, subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()

    def lock_files(self) -> dict[Path, bytes]:
        files = [*self.project.glob("mcp-pin.lock"), *self.project.glob("mcp-pin.lock.d/*")]
        return {file: file.read_bytes() for file in files}

    def take_journal(self) -> set[str]:
        journal = self.ecosystem.journal
        journal.touch()
        events = set(journal.read_text().splitlines())
        journal.unlink()
        return events


class Machine:
    """An empty home: no store, and nothing in npm's or uv's cache."""

    def __init__(self, team: Team) -> None:
        self.team = team
        self.home = Path(tempfile.mkdtemp(prefix="home-", dir=team.folder))
        self.store = self.home / "store"

    def spawn(self, *command: str, terminal: int | None = None) -> subprocess.Popen[str]:
        own = {"PATH": os.environ["PATH"], "HOME": str(self.home), "MCP_PIN_HOME": str(self.store)}
        return subprocess.Popen(
            command,
            cwd=self.team.project,
            env=own | self.team.ecosystem.settings(),
            stdin=terminal or subprocess.PIPE,
            stdout=terminal or subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process: subprocess.Popen[str], listed: bool = False) -> Outcome:
        output = "".join(filter(None, process.communicate()))
        print(f"{self.home.name}$ {process.args!r}\n{output}exit {process.returncode}", flush=True)
        return Outcome(process.returncode, output, self.team.take_journal(), listed)

    def pin(self, *arguments: str) -> Outcome:
        return self.finish(self.spawn(self.team.binary, *arguments))

    def at_terminal(self, arguments: list[str], typed: str) -> Outcome:
        keyboard, terminal = pty.openpty()
        os.write(keyboard, typed.encode())
        return self.finish(self.spawn(self.team.binary, *arguments, terminal=terminal))

    def installed(self, pattern: str) -> list[Path]:
        """What matches in any tree. An empty pattern gives the trees."""
        trees = [*self.store.glob("code/*/tree-*"), *self.store.glob("code/*/_npx/tree-*")]
        trees = [tree for tree in trees if tree.is_dir()]
        return [path for tree in trees for path in tree.glob(pattern)] if pattern else trees

    def launch(self) -> subprocess.Popen[str]:
        options = ("--lock", "mcp-pin.lock", "--name", NAME)
        return self.spawn(self.team.binary, *options, "--", *self.team.command)

    def start(self) -> Outcome:
        """A client's session under the lock."""
        process = self.launch()
        return self.finish(process, lists_tools(process))

    def start_unlocked(self, *variables: str) -> Outcome:
        process = self.spawn("env", *variables, *self.team.command)
        return self.finish(process, lists_tools(process))


def lists_tools(process: subprocess.Popen[str]) -> bool:
    assert process.stdin and process.stdout
    requests, answers = process.stdin.fileno(), process.stdout

    def send(**message: object) -> None:
        os.write(requests, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def ask(method: str, params: object) -> Any:
        send(id=method, method=method, params=params)
        answer = json.loads(answers.readline() or "{}")
        print(method, answer)
        return answer.get("result", {})

    try:
        greeting = ask("initialize", GREETING)
        # In a pause it is mcp-pin that greets, and lists what was approved.
        if not greeting or greeting["serverInfo"]["version"].startswith("mcp-pin"):
            return False
        send(method="notifications/initialized")
        return [tool["name"] for tool in ask("tools/list", {}).get("tools", [])] == ["greet"]
    except BrokenPipeError:
        return False
