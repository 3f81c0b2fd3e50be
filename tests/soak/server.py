"""A server that offers the tools in the file that it is given, read anew for each listing."""

import json
import sys
from pathlib import Path


def result_of(method: str) -> object:
    if method == "initialize":
        return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
    if method == "tools/list":
        return {"tools": json.loads(Path(sys.argv[1]).read_text())}
    return {"content": [{"type": "text", "text": "done"}]}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        print(
            json.dumps(
                {"jsonrpc": "2.0", "id": request["id"], "result": result_of(request["method"])}
            ),
            flush=True,
        )
