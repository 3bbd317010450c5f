"""The threads and the instruction set of all calls. Neither changes a result."""

import operator
import os

from narrowmm import _core

# A child has none of the pool's threads, and makes its own when it needs them.
os.register_at_fork(after_in_child=_core.forget_pool)


def threads() -> int:
    """How many threads a call may use, its own included."""
    return _core.threads()


def set_threads(count: int | None) -> None:
    """Sets `threads()`. None restores the default.

    That is as many as the process's affinity and its container's quota allow.
    All calls share these threads: one that finds them busy runs on its own.
    """
    if count is not None and not 1 <= operator.index(count) <= 1024:
        raise ValueError(f"there must be from 1 to 1024 threads, not {count}")
    _core.set_threads(count)


def isas() -> list[str]:
    """The instruction sets that this CPU can run, best first."""
    return _core.isas()


def set_isa(name: str | None) -> None:
    """Forces one of `isas()`, for tests and benchmarks. None restores the best."""
    if name is not None and name not in isas():
        raise ValueError(f"this CPU has no {name!r}, but only {', '.join(isas())}")
    _core.set_isa(name)
