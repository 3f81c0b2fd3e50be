"""server.py FOLDER   It only copies answers that were encoded ahead, so it hides no cost."""

import functools
import json
import sys
from pathlib import Path


@functools.cache
def outcome(name: str) -> bytes:
    file = Path(sys.argv[1], name.replace("/", "."))
    return (
        b'"result":' + file.read_bytes()
        if file.exists()
        else b'"error":{"code":-32601,"message":"No"}'
    )


for request in map(json.loads, sys.stdin.buffer):
    if "id" in request:
        wanted = (
            request["params"]["arguments"]["kind"]
            if request["method"] == "tools/call"
            else request["method"]
        )
        for part in (
            b'{"jsonrpc":"2.0","id":',
            json.dumps(request["id"]).encode(),
            b",",
            outcome(wanted),
            b"}\n",
        ):
            sys.stdout.buffer.write(part)
        sys.stdout.buffer.flush()
