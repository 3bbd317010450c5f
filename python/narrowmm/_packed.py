"""What dense and sparse weights share: bytes that can be stored."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from narrowmm import _core
from narrowmm._arrays import Array, Path, aligned_bytes, c_string


def mapped(path: Path) -> Array:
    if os.path.getsize(path) == 0:
        raise ValueError(f"{os.fspath(path)!r} is empty")
    return np.memmap(path, np.uint8, "r")


class Packed:
    """Weights that never change, so threads may share them."""

    # The handle, and whatever owns the memory that it refers to.
    _held: tuple[Any, object]

    @classmethod
    def _view(cls, data: Array) -> Self:
        raise NotImplementedError

    def _bytes(self) -> Array:
        raise NotImplementedError

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> Self:
        """Weights with a copy of another's `bytes`, from any CPU or earlier release."""
        view = memoryview(data)
        return cls._view(aligned_bytes(view.nbytes, view))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Maps a file that `save` or `narrowmm pack` wrote, with no copy.

        The file may be replaced or removed afterwards, but not written to.
        """
        return cls._view(mapped(path))

    def save(self, path: Path) -> None:
        """Writes `bytes`. An older file is replaced only once this one is whole."""
        _core.write_file(c_string(path), self._bytes())

    def __reduce__(self) -> tuple[Callable[..., Packed], tuple[bytes]]:
        return type(self).from_bytes, (self._bytes().tobytes(),)

    @property
    def bytes(self) -> memoryview:
        """All of the packed weights, read-only. They are the same on every CPU."""
        return self._bytes().data
