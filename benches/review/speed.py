"""How long `upgrade` takes for four servers, and the reading of a large tree beside its install.

The servers are started, so that happens in a network namespace that has only loopback. A first
round outside it, which starts none, fills the mirror.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from mirror import Mirror
from store import Server, Store, shared_caches

SERVERS = [
    Server("npm", "@modelcontextprotocol/server-filesystem", ("/usr/share",)),
    Server("npm", "@modelcontextprotocol/server-memory"),
    Server("npm", "@upstash/context7-mcp"),
    Server("pypi", "mcp-server-time"),
]
OLD, NEW = "2026-09-01", "2026-12-01"
# About 100 MB, and its tree of a year before.
LARGE, LONG_AGO = Server("npm", "firecrawl-mcp"), "2025-12-01"
ROUNDS = 3
REGISTRY_DELAY = 0.05
GREETING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}


def seconds(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def start_once(store: Store, name: str) -> None:
    command = [str(store.binary), *store.arguments[name]]
    with subprocess.Popen(
        command,
        env=store.environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as proxy:
        assert proxy.stdin and proxy.stdout
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": GREETING}),
            file=proxy.stdin,
            flush=True,
        )
        if "result" not in json.loads(proxy.stdout.readline()):
            raise RuntimeError(f"{name} did not start")


def upgrade_all(store: Store) -> float:
    """The time of one `upgrade --yes`. What that leaves is then taken too, and not timed."""
    start = time.monotonic()
    outcome = store.upgrade(NEW, "--yes")
    taken = time.monotonic() - start
    if outcome.returncode not in (0, 42):
        raise RuntimeError(outcome.stderr)
    for words in (line.split() for line in outcome.stdout.splitlines() if " --accept " in line):
        store.upgrade(
            NEW, words[2], "--accept", words[words.index("--accept") + 1]
        ).check_returncode()
    return taken


def one_round(binary: Path, mirror: Mirror, starts_servers: bool) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        store = Store(binary, Path(folder), SERVERS, mirror.variables())
        if not store.install_first_trees(OLD):
            raise RuntimeError("the servers cannot be installed")
        for server in SERVERS if starts_servers else []:
            start_once(store, server.name)
        return upgrade_all(store), seconds(lambda: store.upgrade(NEW, "--yes").check_returncode())


def install_and_reading(store: Store) -> tuple[float, float]:
    """A review says when it starts to install, writes a record when that is done, then reads."""
    command, pipe = store.command(NEW, "--json"), subprocess.PIPE
    with subprocess.Popen(
        command, env=store.environment, stdout=pipe, stderr=pipe, text=True
    ) as review:
        assert review.stdout and review.stderr
        next(line for line in review.stderr if "installing" in line)
        start = time.monotonic()
        while (
            review.poll() is None and len([*store.folder.glob("store/code/*/installed.json")]) < 2
        ):
            time.sleep(0.02)
        installed = time.monotonic()
        review.stdout.readline()
        read = time.monotonic()
        review.communicate()
    return installed - start, read - installed


def measure_large_tree(binary: Path, work: Path) -> None:
    """The first round fills npm's cache."""
    store = Store(binary, work / "large", [LARGE], shared_caches(work))
    store.install_first_trees(LONG_AGO)
    rounds = [install_and_reading(store) for _ in range(ROUNDS + 1)][1:]
    install, reading = (statistics.median(it) for it in zip(*rounds, strict=True))
    print(f"{LARGE.package}: {install:.1f} s to install, {reading:.1f} s to read")


def measure(binaries: list[Path], answers: Path) -> None:
    mirror = Mirror(answers)
    for binary in binaries:
        one_round(binary, mirror, starts_servers=False)
    inside = [sys.executable, __file__, str(answers), *map(str, binaries)]
    subprocess.run(
        ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-", *inside], check=True
    )


def measure_without_network(answers: Path, *binaries: Path) -> None:
    mirror = Mirror(answers, REGISTRY_DELAY)
    rounds = [
        [one_round(binary, mirror, starts_servers=True) for binary in binaries]
        for _ in range(ROUNDS)
    ]
    for binary, times in zip(binaries, zip(*rounds, strict=True), strict=True):
        upgrade, nothing_new = (statistics.median(it) for it in zip(*times, strict=True))
        print(f"{binary}: {upgrade:.1f} s to upgrade, {nothing_new:.1f} s with nothing new")


if __name__ == "__main__":
    measure_without_network(*map(Path, sys.argv[1:]))
