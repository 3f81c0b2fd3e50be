#!/usr/bin/env python3
"""Measures the review of an upgrade's code. It needs npm, uv, their registries, and `ip`.

Usage: main.py noise BINARY             how many honest monthly upgrades are quiet
       main.py recall BINARY            how many of the edits in edits/ get a finding
       main.py speed BINARY [OTHER]...  how long an upgrade takes, side by side
"""

import sys
import tempfile
from pathlib import Path

import noise
import recall
import speed

# What the registries have answered, for the next run.
ANSWERS = Path(__file__).resolve().parents[2] / "target" / "review-mirror"


def main() -> None:
    binaries = [Path(it).resolve() for it in sys.argv[2:]]
    with tempfile.TemporaryDirectory() as work:
        match sys.argv[1:2], binaries:
            case ["noise"], [binary]:
                noise.measure(binary, Path(work))
            case ["recall"], [binary]:
                recall.measure(binary, Path(work), ANSWERS)
            case ["speed"], [_, *_]:
                speed.measure(binaries, ANSWERS)
                speed.measure_large_tree(binaries[0], Path(work))
            case _:
                sys.exit(__doc__)


if __name__ == "__main__":
    main()
