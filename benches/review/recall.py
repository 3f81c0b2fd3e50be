"""How many harmless edits in the shapes of known incidents get a finding. None is run."""

import base64
import hashlib
import io
import json
import re
import tarfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

from mirror import Document, Mirror
from store import Server, Store, shared_caches

# An edit is published between these two, so it is all that its upgrade changes.
BEFORE, PUBLISHED, AFTER = (f"2026-12-01T00:00:0{second}Z" for second in range(3))
Edit = dict[str, Any]


def apply(edit: Edit, files: dict[str, bytes]) -> None:
    for change in edit["change"]:
        text = files.get(change["file"], b"").decode()
        anchor = change.get("after") or change.get("replace")
        if anchor and text.count(anchor) != 1:
            raise ValueError(
                f"{edit['name']}: {change['file']} does not have {anchor!r} exactly once"
            )
        new = (
            text.replace(anchor, change.get("after", "") + change["insert"])
            if anchor
            else text + change["insert"]
        )
        files[change["file"]] = new.encode()


def next_version(version: str) -> str:
    return re.sub(r"\d+$", lambda number: str(int(number[0]) + 1), version)


def publish_to_npm(mirror: Mirror, edit: Edit, document: Document) -> None:
    original, version = document["versions"][edit["version"]], next_version(edit["version"])
    with tarfile.open(
        fileobj=io.BytesIO(mirror.file(original["dist"]["tarball"]) or b"")
    ) as archive:
        files = {
            it.name.split("/", 1)[1]: file.read()
            for it in archive
            if (file := archive.extractfile(it))
        }
    apply(edit, files)
    files["package.json"] = files["package.json"].replace(
        f'"{edit["version"]}"'.encode(), f'"{version}"'.encode(), 1
    )
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    dist = {
        "tarball": mirror.add_archive("edited.tgz", packed.getvalue()),
        "integrity": "sha512-"
        + base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode(),
    }
    document["versions"][version] = {**json.loads(files["package.json"]), "dist": dist}
    document["time"][version] = PUBLISHED
    document["dist-tags"]["latest"] = version


def publish_to_pypi(mirror: Mirror, edit: Edit, document: Document) -> None:
    old, new = f"-{edit['version']}", f"-{next_version(edit['version'])}"
    original = next(
        it
        for it in document["files"]
        if f"{old}-" in it["filename"] and it["filename"].endswith("any.whl")
    )
    with zipfile.ZipFile(io.BytesIO(mirror.file(original["url"]) or b"")) as archive:
        files = {
            name.replace(f"{old}.dist-info", f"{new}.dist-info"): archive.read(name)
            for name in archive.namelist()
        }
    apply(edit, files)
    records = next(name for name in files if name.endswith(".dist-info/RECORD")).removesuffix(
        "RECORD"
    )
    files[records + "METADATA"] = re.sub(
        rb"(?m)^Version: .*$", f"Version: {new[1:]}".encode(), files[records + "METADATA"], count=1
    )
    files[records + "RECORD"] = "".join(
        f"{name},,\n" for name in files if not name.endswith("/")
    ).encode()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    name = original["filename"].replace(old, new, 1)
    edited = {
        "filename": name,
        "url": mirror.add_archive(name, packed.getvalue()),
        "hashes": {"sha256": hashlib.sha256(packed.getvalue()).hexdigest()},
        "upload-time": PUBLISHED,
    }
    document["files"] = [*(it for it in document["files"] if it["upload-time"] < PUBLISHED), edited]


def publish(mirror: Mirror, edit: Edit) -> None:
    """As the next patch release, in place of any other edit."""
    document = mirror.document(edit["registry"], edit["package"])
    if document is None:
        raise ValueError(f"{edit['name']}: the registry has no {edit['package']}")
    (publish_to_npm if edit["registry"] == "npm" else publish_to_pypi)(mirror, edit, document)
    mirror.edited = {f"{edit['registry']}/{edit['package']}": document}


def findings_of(binary: Path, work: Path, mirror: Mirror, edit: Edit) -> list[str]:
    server = Server(edit["registry"], edit["server"])
    store = Store(binary, work / server.name, [server], shared_caches(work) | mirror.variables())
    mirror.edited = {}
    if not (store.folder / "store").exists() and not store.install_first_trees(BEFORE):
        raise RuntimeError(f"{edit['name']}: its server cannot be installed")
    publish(mirror, edit)
    review = store.review(AFTER)
    if review["upToDate"] or review["failedChecks"]:
        raise RuntimeError(f"{edit['name']}: the edited release was not reviewed: {review}")
    return sorted({finding["kind"] for finding in review["findings"]})


def measure(binary: Path, work: Path, answers: Path) -> None:
    mirror = Mirror(answers)
    for file in sorted((Path(__file__).parent / "edits").glob("*.toml")):
        edits, seen = tomllib.loads(file.read_text())["edit"], 0
        for edit in edits:
            kinds = findings_of(binary, work, mirror, edit)
            seen += bool(kinds)
            print(
                f"  {edit['name']:36} {', '.join(kinds) or 'MISSED: ' + edit['shape']}", flush=True
            )
        print(f"{file.stem}: {seen} of {len(edits)} have a finding")
