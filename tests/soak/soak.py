#!/usr/bin/env python3
"""Usage: soak.py BINARY [SECONDS]

Runs 30 proxies with traffic on one store, for ten minutes unless told otherwise. Meanwhile it kills
and suspends them, by preference while they hold a lock, tears last lines as a kill can, and runs
approve, prune and repair. It needs Linux.
"""

import collections
import contextlib
import datetime
import fcntl
import itertools
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from machine import UNAPPROVED_CHANGE, Machine, Session

PROXIES, SERVERS, TOOLS = 30, 12, 10
LONGEST_SUSPENSION = 15
LOCKS = {"log.ndjson": "lock", "calls.ndjson": "calls.lock"}


class Soak:
    def __init__(self, machine: Machine, seconds: float) -> None:
        self.machine, self.end = machine, time.monotonic() + seconds
        self.guard = threading.Lock()
        self.running: dict[int, subprocess.Popen[str]] = {}
        self.killed: set[subprocess.Popen[str]] = set()
        self.suspended: set[subprocess.Popen[str]] = set()
        self.counts: collections.Counter[str] = collections.Counter()
        self.failures: list[str] = []
        self.slowest_start = 0.0
        self.first_uses: set[str] = set()
        self.approvals: set[tuple[str, str]] = set()
        self.calls_that_ended_well: collections.Counter[str] = collections.Counter()
        self.numbers = itertools.count(1)

    def count(self, what: str) -> None:
        with self.guard:
            self.counts[what] += 1

    @contextlib.contextmanager
    def exposed(self, process: subprocess.Popen[str]) -> Iterator[None]:
        """For as long as this lasts, the process may be killed or suspended."""
        with self.guard:
            self.running[process.pid] = process
        yield
        with self.guard:
            del self.running[process.pid]

    def hold_session(self, name: str, is_new: bool) -> None:
        began = time.monotonic()
        session = Session(
            self.machine, name, "--on-drift", random.choice(["block", "graded", "withhold"])
        )
        with self.exposed(session.process):
            answers = [session.greet()]
            if not is_new and "result" in answers[0] and session.process not in self.suspended:
                self.slowest_start = max(self.slowest_start, time.monotonic() - began)
            if is_new and "result" in answers[0]:
                self.first_uses.add(name)
            for _ in range(random.randrange(40)):
                if "result" not in answers[-1]:
                    break
                answers.append(
                    session.request("tools/list") if random.random() < 0.1 else session.call()
                )
                time.sleep(random.uniform(0, 0.2))
            status = session.close()
        self.count("sessions")
        if session.process in self.killed:
            return
        is_blocked = not is_new and answers[-1].get("error", {}).get("code") == UNAPPROVED_CHANGE
        if status != (42 if is_blocked else 0) or not (is_blocked or "result" in answers[-1]):
            self.failures.append(f"a session with {name} exited {status} after {answers[-1]}")
        with self.guard:
            self.calls_that_ended_well[name] += sum(
                "content" in answer.get("result", {}) for answer in answers
            )

    def use_a_server(self) -> None:
        if random.random() < 0.02:
            name = f"new{next(self.numbers)}"
            self.machine.offer(name, 0, TOOLS)
            self.hold_session(name, is_new=True)
        else:
            self.hold_session(f"s{random.randrange(SERVERS)}", is_new=False)

    def command(self, *arguments: str) -> str | None:
        """What it printed, if it reported success."""
        process = self.machine.start(*arguments)
        with self.exposed(process):
            output, _ = process.communicate()
        self.count(f"{arguments[0]} {'done' if process.returncode == 0 else 'not done'}")
        return output if process.returncode == 0 else None

    def upgrade_and_approve(self) -> None:
        self.machine.offer(f"s{random.randrange(SERVERS)}", next(self.numbers), TOOLS)
        time.sleep(2)
        for review in self.machine.json("review"):
            if self.command("approve", review["name"], review["change"]) is not None:
                self.approvals.add((review["name"], review["change"]))

    def prune(self) -> None:
        time.sleep(5)
        before = datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=60)
        self.command("prune", "--yes", "--before", before.isoformat(timespec="seconds"))

    def repair(self) -> None:
        time.sleep(7)
        # It may come first to what a kill left unfinished. Setting a whole file aside means damage.
        if "Set /" in (output := self.command("repair") or ""):
            self.failures.append(f"repair found damage: {output}")

    def lock_holder(self, lock: str) -> subprocess.Popen[str] | None:
        inode, give_up = str((self.machine.store / lock).stat().st_ino), time.monotonic() + 1
        while time.monotonic() < give_up:
            for fields in map(str.split, Path("/proc/locks").read_text().splitlines()):
                if (
                    fields[1] == "FLOCK"
                    and fields[5].endswith(f":{inode}")
                    and int(fields[4]) in self.running
                ):
                    return self.running.get(int(fields[4]))
        return None

    def harm(self) -> None:
        time.sleep(random.uniform(0, 1))
        lock = random.choice([*LOCKS.values(), None])
        holder = self.lock_holder(lock) if lock else None
        with self.guard:
            victim = holder or random.choice([*self.running.values()] or [None])
        if victim is None:
            return
        if random.random() < 0.75:
            self.killed.add(victim)
            victim.kill()
            self.count("kills at a lock" if holder else "other kills")
        else:
            self.suspended.add(victim)
            victim.send_signal(signal.SIGSTOP)
            threading.Timer(
                random.uniform(0, LONGEST_SUSPENSION), victim.send_signal, [signal.SIGCONT]
            ).start()
            self.count("suspensions at a lock" if holder else "other suspensions")

    def tear_a_line(self) -> None:
        """Only one real kill in hundreds tears a line, so this leaves what such a kill would."""
        time.sleep(10)
        name, lock = random.choice([*LOCKS.items()])
        with (self.machine.store / lock).open() as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            path = self.machine.store / name
            last = path.read_bytes().splitlines(keepends=True)[-1]
            if last.endswith(b"\n"):
                with path.open("ab") as file:
                    file.write(last[: random.randrange(1, len(last))])
                self.count("torn lines")

    def repeat(self, step: Callable[[], None]) -> None:
        try:
            while time.monotonic() < self.end:
                step()
        except Exception as error:
            self.failures.append(f"{step.__name__} stopped: {error!r}")
            raise

    def run(self) -> None:
        for number in range(SERVERS):
            self.machine.offer(f"s{number}", 0, TOOLS)
            session = Session(self.machine, f"s{number}")
            assert (
                "result" in session.greet() and "result" in session.call() and session.close() == 0
            )
        beside = [self.upgrade_and_approve, self.prune, self.repair, self.harm, self.tear_a_line]
        threads = [
            threading.Thread(target=self.repeat, args=[it])
            for it in [self.use_a_server] * PROXIES + beside
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def check(self) -> None:
        if (verify := self.machine.run("verify")).returncode != 0:
            self.failures.append(f"verify: {verify.stderr}")
        log, calls = self.machine.json("log"), self.machine.json("log", "--calls")
        logged = {
            (entry["name"], entry["change"][:16]) for entry in log if entry["event"] == "approve"
        }
        pinned = {server["name"] for server in self.machine.json("list") if server["variants"]}
        self.failures += [f"the approval {it} is lost" for it in self.approvals - logged]
        self.failures += [f"the pin of {it} is lost" for it in self.first_uses - pinned]
        # Pruned entries still count in the numbering.
        if calls[-1]["seq"] < self.calls_that_ended_well.total():
            self.failures.append(
                f"{self.calls_that_ended_well.total()} calls were made, and fewer recorded"
            )
        if left := [
            *self.machine.store.glob("calls.pruning"),
            *self.machine.store.glob("pending/[0-9]*"),
        ]:
            self.failures.append(f"left behind: {left}")
        needed = [
            "kills at a lock",
            "suspensions at a lock",
            "torn lines",
            "approve done",
            "prune done",
            "repair done",
        ]
        self.failures += [f"the run had no {what}" for what in needed if not self.counts[what]]


def main(binary: str, seconds: str = "600") -> int:
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(Machine(binary, Path(folder)), float(seconds))
        soak.run()
        soak.check()
    for what, count in sorted(soak.counts.items()):
        print(f"{count:7} {what}")
    print(f"{soak.calls_that_ended_well.total():7} calls in sessions that were not killed")
    print(f"{len(soak.first_uses):7} first uses")
    print(f"{soak.slowest_start:7.2f} seconds for the slowest start of a pinned server")
    print(*soak.failures, f"{len(soak.failures)} failures", sep="\n")
    return 1 if soak.failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
