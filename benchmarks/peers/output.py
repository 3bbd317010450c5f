"""The rule of docs/cli.md, for the files that the comparison writes."""

import os
from pathlib import Path

RESULTS = b'[\n{"family"'
# How a picture starts, by the ending of its name.
PICTURES = {".svg": b"<?xml", ".png": b"\x89PNG", ".pdf": b"%PDF"}


def check(path: Path, start: bytes) -> None:
    """Raises unless `path` is new, empty, or an earlier output that has that start."""
    if path.is_symlink():
        raise ValueError(f"cannot write {path}, which is a link")
    if not path.exists():
        return
    if not path.is_file() or path.stat().st_mode & 0o222 == 0:
        raise ValueError(f"cannot write {path}, which is read-only or no regular file")
    with path.open("rb") as old:
        if old.read(len(start)) not in (b"", start):
            raise ValueError(f"cannot write {path}, which holds something else")


def write(path: Path, contents: bytes) -> None:
    """An old file stays until the new one is complete."""
    draft = path.with_name(f".{path.name}-{os.getpid()}")
    try:
        draft.write_bytes(contents)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
