#!/usr/bin/env python3
"""Usage: year.py BINARY

Runs a working year's sessions, one after another, and prints what the store has grown to.
"""

import sys
import tempfile
from pathlib import Path

from machine import UNAPPROVED_CHANGE, Machine, Session

DAYS, SERVERS, TOOLS = 250, 10, 20
STARTS_A_DAY, CALLS_A_START, DAYS_BETWEEN_UPGRADES = 5, 4, 21


def main(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(binary, Path(folder))
        for day in range(DAYS):
            for name in (f"s{number}" for number in range(SERVERS)):
                if day % DAYS_BETWEEN_UPGRADES == 0:
                    upgrade(machine, name, day)
                for _ in range(STARTS_A_DAY):
                    session = Session(machine, name)
                    answers = [session.greet()] + [session.call() for _ in range(CALLS_A_START)]
                    assert all("result" in answer for answer in answers) and session.close() == 0, (
                        answers
                    )
        verified = machine.json("verify")
        assert verified["verified"], verified
        print(f"{verified['entries']} entries in the log, {verified['calls']} calls")
        for part in sorted(machine.store.iterdir()):
            size = sum(file.stat().st_size for file in [part, *part.glob("*")] if file.is_file())
            print(f"{size / 1e6:7.2f} MB  {part.name}")


def upgrade(machine: Machine, name: str, version: int) -> None:
    machine.offer(name, version, TOOLS)
    if version > 0:
        session = Session(machine, name)
        assert session.greet()["error"]["code"] == UNAPPROVED_CHANGE and session.close() == 42
        assert machine.run("approve", name, "--yes").returncode == 0


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
