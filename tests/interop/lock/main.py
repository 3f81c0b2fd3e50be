"""Checks locks and code pins with the real npm and uv against a registry on loopback.

usage: main.py                                   lists the scenarios
       main.py BINARY FOLDER npx|uvx SCENARIO    plays one, in a new folder inside FOLDER
"""

import sys
import tempfile
from pathlib import Path

import code_pins  # noqa: F401  (it adds its scenarios)
from ecosystem import Ecosystem
from npx import Npx
from registry import Registry
from scenarios import FIRST, SCENARIOS
from team import Team
from uvx import Uvx

ECOSYSTEMS: dict[str, type[Ecosystem]] = {"npx": Npx, "uvx": Uvx}


def play(binary: str, parent: str, runner: str, title: str) -> None:
    folder = Path(tempfile.mkdtemp(prefix=f"lock-{runner}-", dir=parent))
    team = Team(binary, folder, ECOSYSTEMS[runner](Registry(), folder / "journal"))
    team.publish(*FIRST)
    SCENARIOS[title](team)


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            print("\n".join(SCENARIOS))
        case [binary, parent, runner, title]:
            play(binary, parent, runner, title)
        case _:
            sys.exit(__doc__)
