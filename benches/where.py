#!/usr/bin/env python3
"""Usage: where.py BINARY   Where the proxy's processor time goes, for each kind of traffic.

It needs `perf`, and a binary with its symbols:
`cargo build --profile published --config profile.release.package.mcp-pin.strip=false`.
Each figure is a percentage of the time that the client and the server take in the same run.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from proxy import CALLS, RELAY, Setup, listing, results

STARTS = 40
# A profile has as many calls as this many rounds of proxy.py.
ROUNDS = 10
ENDS = "client and server"
# A sample counts for the first of these that is on its stack.
PARTS = {
    "SHA-256": r"sha256",
    "the rest of the record of calls": r"start_thread",
    "looking at the kill switch and policies": r"Observer>::news",
    "reading the pin, and logging the match": r"mcp_pin::store::",
    "parsing the listing": r"PageReader",
    "checking lines": r"mcp_pin::core::wire::|from_utf8|memchr",
    "pipes and waiting": r"^\s*\w+ (__GI___libc_)?(read|write|epoll_wait)$",
    "all else": r"",
}


def part_of(sample: str, wrappers: set[str]) -> str:
    program, _, stack = sample.strip().partition("\n")
    if program.strip() not in wrappers:
        return ENDS
    return next(name for name, frame in PARTS.items() if re.search(frame, stack, re.MULTILINE))


def profile(work: Callable[[], object], wrappers: set[str], data: Path) -> dict[str, float]:
    """`wrappers` are the names of the programs between the client and the server."""
    core = max(os.sched_getaffinity(0))
    record = (
        f"perf record -q -e cpu-clock -F 1500 -m 256M --call-graph dwarf,32000 -C {core}".split()
    )
    # This says when the sampling has begun, and ends it by ending.
    meanwhile = ["sh", "-c", "echo; read _"]
    pipe = subprocess.PIPE
    with subprocess.Popen([*record, "-o", str(data), *meanwhile], stdin=pipe, stdout=pipe) as perf:
        assert perf.stdout
        perf.stdout.readline()
        work()
        perf.communicate(b"\n")
    script = ["perf", "script", "-i", str(data), "-F", "comm,ip,sym", "--no-inline"]
    ours = ",".join(
        {*wrappers, Path("/proc/self/comm").read_text().strip(), Path(sys.executable).name}
    )
    text = subprocess.check_output([*script, "--comms", ours], text=True)
    samples = Counter(part_of(it, wrappers) for it in text.split("\n\n") if it.strip())
    return {name: 100 * samples[name] / samples[ENDS] for name in PARTS}


def column(setup: Setup, prefix: list[str], wrappers: set[str], kind: str) -> dict[str, float]:
    data = setup.log.parent.with_name("perf.data")

    def starts() -> None:
        for _ in range(STARTS):
            with setup.session(prefix):
                pass

    if kind == "start":
        return profile(starts, wrappers, data)
    with setup.session(prefix) as session:
        session.call_ms(kind, 1)
        return profile(partial(session.call_ms, kind, CALLS[kind] * ROUNDS), wrappers, data)


def main(binary: str, scratch: Path) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    setup = Setup(binary, scratch / "traffic", {"tools.list": listing(24), **results()})
    kinds = ["start", *CALLS]
    proxy = [column(setup, setup.proxy, {Path(binary).name}, kind) for kind in kinds]
    relay = [column(setup, RELAY, {"sh", "cat"}, kind) for kind in kinds]
    rows = {name: [it[name] for it in proxy] for name in PARTS}
    rows["mcp-pin in all"] = [sum(it.values()) for it in proxy]
    rows["the relay in all"] = [sum(it.values()) for it in relay]
    print(f"{'':40}", *(f"{kind:>16}" for kind in kinds))
    for name, figures in rows.items():
        print(f"{name:40}", *(f"{figure:16.0f}" for figure in figures))


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))
