"""What the scenarios expect of an outcome."""

import re

from ecosystem import Release
from team import Outcome


def equal(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"{what}: found {found!r}, wanted {wanted!r}")


def says(outcome: Outcome, *phrases: str) -> None:
    text = " ".join(outcome.output.split())
    equal("phrases that are missing", [phrase for phrase in phrases if phrase not in text], [])


def runs(outcome: Outcome, *events: Release | str) -> None:
    """It succeeded, and exactly this code ran."""
    equal("exit status", outcome.status, 0)
    equal("what ran", outcome.ran, set(map(str, events)))


def serves(outcome: Outcome, *events: Release | str) -> None:
    equal("tools were listed", outcome.listed, True)
    runs(outcome, *events)


def refuses(outcome: Outcome, reason: str) -> None:
    """It failed for this reason, and no package's code ran."""
    equal("what ran", outcome.ran, set())
    equal("tools were listed", outcome.listed, False)
    equal("it failed", outcome.status != 0, True)
    says(outcome, reason)


def left(outcome: Outcome, *phrases: str) -> list[str]:
    """It was left for a person, and none of its code ran. Returns the arguments that take it."""
    equal("exit status, and what ran", (outcome.status, outcome.ran), (42, set()))
    says(outcome, *phrases)
    [command] = re.findall(r"mcp-pin (.* --accept \w+)", outcome.output)
    return str(command).split()
