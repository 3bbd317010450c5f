"""Scaled dot-product attention. Arrays are tokens x heads x head size."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import Literal, NamedTuple, TypedDict, Unpack

import numpy as np

from narrowmm import _core
from narrowmm._arrays import (
    Array,
    Floats,
    Input,
    aligned_bytes,
    as_array,
    choose,
    floats,
    integers,
    narrow_floats,
    rows,
    vector,
    with_rows,
)

_CACHE_TYPES = {"f32": 1, "fp16": 2, "bf16": 3, "Q8_0": 9}


class AttentionOptions(TypedDict, total=False):
    """The keywords of `attention` and `KvCache.attend`, besides `causal`.

    A key's position is its index in its sequence.

    Attributes:
        scale: Of the scores, by default 1 / sqrt(head size).
        mask: Queries x keys, or heads x queries x keys. It is added to the scores,
            and -Inf or False hides a key.
        window: A query sees only keys less than this far away.
        lengths: It sees only so many keys from the start: one number for all
            queries, or one for each.
        first_position: Of a sequence's first query. By default the queries are
            those of its last tokens.
        soft_cap: Makes a score soft_cap * tanh(score / soft_cap).
        sinks: For each head of the queries, one more score that has no value.
        slopes: For each head of the queries, a factor for the mask, as in ALiBi.
        by_content: Sums the keys in an order that follows from their bytes, so
            that the bits do not depend on which rows hold them.
    """

    scale: float | None
    mask: Input | None
    window: int | None
    lengths: Input | None
    first_position: int | None
    soft_cap: float | None
    sinks: Input | None
    slopes: Input | None
    by_content: bool


class KvSequence(NamedTuple):
    """So many of a call's queries, and the `keys` rows that they attend to.

    Those lie in `pages`, where -1 hides a page, or else from `first_row` on.
    """

    queries: int
    keys: int
    pages: Input | None = None
    first_row: int = 0


def settings_of(
    causal: bool,
    *,
    scale: float | None = None,
    mask: Input | None = None,
    window: int | None = None,
    lengths: Input | None = None,
    first_position: int | None = None,
    soft_cap: float | None = None,
    sinks: Input | None = None,
    slopes: Input | None = None,
    by_content: bool = False,
) -> tuple[object, ...]:
    mask_heads = 1
    if mask is not None:
        if as_array(mask).dtype == np.bool_:
            mask = np.where(as_array(mask), np.float32(0), np.float32(-np.inf))
        mask = narrow_floats(mask)
        if mask.ndim not in (2, 3):
            raise ValueError(f"the mask has the shape {mask.shape}")
        mask_heads = len(mask) if mask.ndim == 3 else 1
        mask = rows(mask)
    if window is not None and window < 1:
        raise ValueError(f"the window is {window}")
    return (
        bool(causal),
        window or 0,
        None if lengths is None else integers("lengths", lengths, np.int64).reshape(-1),
        first_position,
        scale,
        soft_cap,
        vector("sinks", sinks),
        mask,
        mask_heads,
        vector("slopes", slopes),
        bool(by_content),
    )


def _by_heads(name: str, array: Array) -> Array:
    if array.ndim != 3:
        raise ValueError(f"{name} must be tokens x heads x size, but is {array.shape}")
    return array


def _token_rows(name: str, x: Input, head_size: int) -> Floats:
    tokens, heads, size = (array := _by_heads(name, floats(x))).shape
    if size != head_size:
        raise ValueError(f"a head of the {name} has {size} values, not {head_size}")
    return with_rows(array.reshape(tokens, heads * size))


def _result(queries: Floats, head_size: int, value_size: int) -> tuple[Floats, Floats]:
    heads = queries.shape[1] // max(head_size, 1)
    flat = np.empty((len(queries), heads * value_size), np.float32)
    return flat.reshape(len(queries), heads, value_size), flat


def attend_to_arrays(
    queries: Input,
    keys: Array,
    values: Array,
    settings: tuple[object, ...],
    sequences: Iterable[KvSequence] | None = None,
    page_size: int = 1,
) -> Floats:
    k = with_rows(_by_heads("keys", keys))
    v = with_rows(_by_heads("values", values))
    if k.shape[:2] != v.shape[:2]:
        raise ValueError(f"the keys have the shape {k.shape}, but the values {v.shape}")
    q = _token_rows("queries", queries, k.shape[2])
    y, flat = _result(q, k.shape[2], v.shape[2])
    listed = [
        (
            query_count,
            key_count,
            None if pages is None else integers("pages", pages, np.int32).reshape(-1),
            first_row,
        )
        for query_count, key_count, pages, first_row in (
            [(len(q), len(k), None, 0)] if sequences is None else sequences
        )
    ]
    _core.attend_host(q, k, v, *k.shape[:2], page_size, listed, flat, settings)
    return y


def attention(
    queries: Input,
    keys: Input,
    values: Input,
    *,
    causal: bool,
    sequences: Iterable[KvSequence] | None = None,
    page_size: int = 1,
    **options: Unpack[AttentionOptions],
) -> Floats:
    """softmax(scale * queries @ keys.T) @ values, for each head.

    Args:
        queries: Tokens x heads x size. Its heads are a multiple of the keys'.
        keys: Rows x heads x size, in f32, fp16 or bf16. A transposed view of
            heads x rows x size needs no copy.
        values: The same, with a size of their own.
        causal: Whether a query sees no key past its own position.
        sequences: Whose queries follow each other. By default there is one.
        page_size: The rows of one of the sequences' pages.
        **options: See `AttentionOptions`.
    """
    return attend_to_arrays(
        queries,
        narrow_floats(keys),
        narrow_floats(values),
        settings_of(causal, **options),
        sequences,
        page_size,
    )


class KvCache:
    """The keys and values of one sequence in one layer. It grows as needed.

    Calls from several threads take turns. It pickles.

    Args:
        heads: Of the keys and the values.
        type: Q8_0 takes 8.5 bits a value, and needs sizes that are multiples of 32.
        value_size: Of a head of the values, if that is not `head_size`.
        capacity: How many tokens to make room for at first.
    """

    def __init__(
        self,
        heads: int,
        head_size: int,
        *,
        type: Literal["fp16", "bf16", "f32", "Q8_0"] = "fp16",
        value_size: int | None = None,
        capacity: int = 0,
    ) -> None:
        number = choose("type", type, _CACHE_TYPES)
        size = head_size if value_size is None else value_size
        self.__setstate__((heads, head_size, capacity, number, size, 0, b""))

    def __getstate__(self) -> tuple[int, int, int, int, int, int, bytes]:
        with self._lock:
            length, _ = _core.kv_cache_describe(self._held[0])
            data = _core.kv_cache_bytes(self._held[0])
        sizes = (self._heads, self._head_size, length, self._type, self._value_size)
        return (*sizes, length, data)

    def __setstate__(self, state: tuple[int, int, int, int, int, int, bytes]) -> None:
        layout, length, data = state[:5], *state[5:]
        self._heads, self._head_size, _, self._type, self._value_size = layout
        memory = aligned_bytes(_core.kv_cache_bytes_for(layout), data)
        self._held = (_core.kv_cache_view(layout, memory, length), memory)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        with self._lock:
            return _core.kv_cache_describe(self._held[0])[0]

    def append(self, keys: Input, values: Input) -> None:
        """Adds tokens. A value that the cache's type cannot hold is an error."""
        k = _token_rows("keys", keys, self._head_size)
        v = _token_rows("values", values, self._value_size)
        with self._lock:
            cache = self._held[0]
            length, capacity = _core.kv_cache_describe(cache)
            if length + len(k) > capacity:
                _core.kv_cache_reserve(cache, max(length + len(k), 2 * capacity))
            _core.kv_cache_append(cache, k, v)

    def truncate(self, length: int) -> None:
        """Keeps the first `length` tokens."""
        with self._lock:
            _core.kv_cache_truncate(self._held[0], length)

    def attend(
        self,
        queries: Input,
        *,
        causal: bool = True,
        **options: Unpack[AttentionOptions],
    ) -> Floats:
        """`attention` to the cache. Append the queries' own tokens first."""
        q = _token_rows("queries", queries, self._head_size)
        y, flat = _result(q, self._head_size, self._value_size)
        settings = settings_of(causal, **options)
        with self._lock:
            _core.attend(q, self._held[0], flat, settings)
        return y
