"""Finding an encoder's files, and carrying them to another process."""

import importlib
import json
import os
import weakref
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

_SETTINGS = ("*.json", "vocab.txt")
_TENSORS = ("model.safetensors", "model-*-of-*.safetensors", "*_*/model.safetensors")
_OTHER_RUNTIMES = ("onnx/*", "openvino/*", "coreml/*")


def require(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"encoders need {module}: pip install 'narrowmm[models]'", name=module
        ) from error


def locate(
    model: str | os.PathLike[str], revision: str | None, *, needs_tensors: bool
) -> Path:
    """The folder or the file itself, or else the hub's model of that name."""
    path = Path(model).expanduser()
    if path.exists():
        if revision is not None:
            raise ValueError(f"{str(path)!r} is on this machine, and has no revisions")
        return path.absolute()
    if (
        not isinstance(model, str)
        or model.count("/") > 1
        or model.startswith(tuple("./~"))
    ):
        raise FileNotFoundError(f"there is no folder or file {os.fspath(model)!r}")
    return Path(
        require("huggingface_hub").snapshot_download(
            model,
            revision=revision,
            allow_patterns=[*_SETTINGS, *(_TENSORS if needs_tensors else ())],
            ignore_patterns=list(_OTHER_RUNTIMES),
        )
    )


def read_json(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    if not path.exists():
        return {}
    try:
        settings = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{str(path)!r} is not JSON: {error}") from None
    if not isinstance(settings, dict):
        raise ValueError(f"{str(path)!r} does not hold a JSON object")  # noqa: TRY004
    return settings


class OpenFile:
    """A file as it is now, even if its name is later removed or given to another."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._stamp = self._current_stamp()

    def _current_stamp(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns

    def read(self) -> bytes:
        # One read returns less than 2 GiB.
        step = 1 << 30
        starts = range(0, self._stamp[0], step)
        data = b"".join(
            os.pread(self._descriptor, min(step, self._stamp[0] - start), start)
            for start in starts
        )
        if self._current_stamp() != self._stamp:
            raise RuntimeError(f"{str(self._path)!r} has changed since it was loaded")
        return data


def write_files(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    for name, data in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
