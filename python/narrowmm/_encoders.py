"""Embeddings and reranking, from texts."""

from __future__ import annotations

import operator
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from narrowmm import _core
from narrowmm._arrays import Floats, c_string, choose, expect
from narrowmm._folder import OpenFile, locate, read_json, require, write_files
from narrowmm._rowwise import l2_norm
from narrowmm._tokenizer import Tokenizer

Precision: TypeAlias = Literal["int16", "int8", "fp16"] | None
Pair: TypeAlias = tuple[str, str]

EMBED, CLASSIFY, LOGITS = range(3)
PRECISIONS = {None: 0, "int16": 1, "int8": 2, "fp16": 3}

# Between chunks of about this many characters, a job shows its progress and can
# be interrupted. It also bounds the memory that tokens take.
_CHUNK_CHARACTERS = 24_000


class Network:
    """An encoder from its tokens on. It pickles with the files it was made from."""

    def __init__(
        self, folder: Path, task: int, precision: Precision, weights: Path | None
    ) -> None:
        self._task, self._precision = task, precision
        self._handle = _core.encoder_load(
            c_string(folder),
            task,
            choose("precision", precision, PRECISIONS),
            c_string(weights or ""),
        )
        self.dimensions, self.max_tokens, self.token_limit, names = (
            _core.encoder_describe(self._handle)
        )
        paths = [Path(os.fsdecode(name)) for name in names]
        # The modules' settings are read before the transformer's.
        self.transformer_folder = next(
            path.parent for path in reversed(paths) if path.name == "config.json"
        )
        # Other weights and their shards go in a folder that no module can have.
        self._weights = weights and f".weights/{weights.name}"
        self._files: dict[str, bytes | OpenFile] = {}
        for path in paths:
            is_setting = path.suffix == ".json" and ".index." not in path.name
            is_other = weights and not is_setting and path.parent == weights.parent
            name = f".weights/{path.name}" if is_other else path.relative_to(folder)
            self._files[str(name)] = path.read_bytes() if is_setting else OpenFile(path)

    def run(
        self,
        tokens: Sequence[Sequence[int]],
        types: Sequence[Sequence[int]] = (),
        prompt_tokens: int = 0,
    ) -> Floats:
        out = np.empty((len(tokens), self.dimensions), np.float32)
        _core.encode(self._handle, tokens, types, prompt_tokens, out)
        return out

    def __getstate__(self) -> dict[str, Any]:
        return {
            "task": self._task,
            "precision": self._precision,
            "weights": self._weights,
            "files": {
                name: file if isinstance(file, bytes) else file.read()
                for name, file in self._files.items()
            },
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory(prefix="narrowmm-") as name:
            folder = Path(name)
            write_files(folder, state["files"].items())
            weights = state["weights"] and folder / state["weights"]
            Network.__init__(self, folder, state["task"], state["precision"], weights)


def _chunks(sizes: Iterable[int], most: int) -> Iterator[slice]:
    start = end = total = 0
    for end, size in enumerate(sizes, 1):
        total += size
        if total >= most:
            yield slice(start, end)
            start, total = end, 0
    if start < end:
        yield slice(start, end)


class _TextModel:
    """What embedding and reranking share."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        task: int,
        precision: Precision,
        weights: str | os.PathLike[str] | None,
        revision: str | None,
        max_seq_length: int | None,
    ) -> None:
        if not require("tokenizers").__version__.startswith("0."):
            raise ImportError(
                "encoders need tokenizers<1: pip install 'narrowmm[models]'"
            )
        choose("precision", precision, PRECISIONS)
        folder = locate(model, revision, needs_tensors=weights is None)
        other = None if weights is None else Path(weights).expanduser().absolute()
        if other is not None and other.is_dir():
            raise IsADirectoryError(f"weights must be a file, not {str(other)!r}")
        if not folder.is_dir():
            if other is not None:
                raise ValueError("with weights, the model must be a folder or a name")
            folder, other = folder.parent, folder
        self._network = Network(folder, task, precision, other)

        self._tokenizer = Tokenizer(self._network.transformer_folder)
        whole = read_json(folder / "config_sentence_transformers.json")
        self.prompts: dict[str, str] = {"query": "", "document": ""}
        self.prompts.update(whole.get("prompts") or {})
        self.default_prompt_name: str | None = whole.get("default_prompt_name")
        self.max_seq_length = (
            self._network.token_limit if max_seq_length is None else max_seq_length
        )

    @property
    def max_seq_length(self) -> int:
        """A text is cut off after this many tokens. It can be set."""
        return self._tokenizer.limit

    @max_seq_length.setter
    def max_seq_length(self, limit: int) -> None:
        most = self._network.max_tokens
        # A pair has up to four tokens of the model's own.
        if not min(5, most) <= operator.index(limit) <= most:
            raise ValueError(f"max_seq_length must be from 5 to {most}, not {limit}")
        self._tokenizer.limit = limit

    def _prompt(self, prompt: str | None, prompt_name: str | None) -> str:
        if prompt is not None:
            if prompt_name is not None:
                raise ValueError("give a prompt or a prompt_name, but not both")
            expect("prompt", prompt, str)
            return prompt
        name = self.default_prompt_name if prompt_name is None else prompt_name
        return "" if name is None else choose("prompt_name", name, self.prompts) or ""

    def _run(
        self,
        inputs: Sequence[str] | Sequence[Pair],
        sizes: Iterable[int],
        prompt_tokens: int,
        show_progress_bar: bool | None,
    ) -> Floats:
        """`sizes` has the characters of each input."""
        out = np.empty((len(inputs), self._network.dimensions), np.float32)
        # Even an empty text has tokens, and a long one has few that count.
        most = 8 * self.max_seq_length
        costs = (min(size + 16, most) for size in sizes)
        chunks = list(_chunks(costs, _CHUNK_CHARACTERS * _core.threads()))
        bar = None
        if show_progress_bar or (show_progress_bar is None and len(chunks) > 1):
            bar = require("tqdm.auto").tqdm(
                total=len(inputs),
                unit="text",
                delay=0 if show_progress_bar else 2,
                disable=False if show_progress_bar else None,
            )
        try:
            for chunk in chunks:
                tokenized = self._tokenize(inputs[chunk])
                has_types = self._tokenizer.has_types and not isinstance(inputs[0], str)
                out[chunk] = self._network.run(
                    [each.ids for each in tokenized],
                    [each.type_ids for each in tokenized] if has_types else (),
                    prompt_tokens,
                )
                if bar is not None:
                    bar.update(len(tokenized))
        finally:
            if bar is not None:
                bar.close()
        return out

    def _tokenize(self, inputs: Sequence[str] | Sequence[Pair]) -> list[Any]:
        # A batch would wake the library's threads, which takes longer than one text.
        if len(inputs) == 1 and isinstance(inputs[0], str):
            return [self._tokenizer.inner.encode(inputs[0])]
        return list(self._tokenizer.inner.encode_batch_fast(inputs))


def _checked(text: object, index: int) -> str:
    if not isinstance(text, str):
        raise TypeError(f"the text at {index} is {type(text).__name__}, not str")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise ValueError(f"the text at {index} is not Unicode: {error}") from None
    return text


class Encoder(_TextModel):
    """Makes an embedding of each text, as Sentence Transformers does.

    A text's vector has the same bits in any batch, on any threads and on any CPU.
    Threads may share an encoder, and it pickles, with its weights.

    Args:
        model: A name on Hugging Face's hub, a folder, or a file of tensors that lies
            in such a folder. It is a BERT, RoBERTa, XLM-R, DistilBERT or MPNet.
        precision: By default it is "int16", or f32 for a folder that is not from
            Sentence Transformers. Both keep a cosine of 0.999 to the original.
            "int8" takes about 60% of int16's time, and keeps that on most texts.
        weights: A file to take the tensors from instead, such as `narrowmm pack
            --all` makes.
        revision: A commit, a branch or a tag on the hub.
        max_seq_length: Where to cut a text off, if not where the model says.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        precision: Precision = None,
        weights: str | os.PathLike[str] | None = None,
        revision: str | None = None,
        max_seq_length: int | None = None,
    ) -> None:
        super().__init__(model, EMBED, precision, weights, revision, max_seq_length)

    @property
    def dimensions(self) -> int:
        """The size of a vector."""
        return self._network.dimensions

    def encode(
        self,
        texts: str | Iterable[str],
        *,
        prompt: str | None = None,
        prompt_name: str | None = None,
        normalize_embeddings: bool = False,
        truncate_dim: int | None = None,
        show_progress_bar: bool | None = None,
        batch_size: int | None = None,
    ) -> Floats:
        """A row for each text, or one vector for a single `str`.

        Args:
            prompt: Goes before each text. `prompt_name` takes one of `prompts`.
            normalize_embeddings: Scales to a length of 1, even if the model does not.
            truncate_dim: Keeps only so many dimensions, before that scaling.
            show_progress_bar: By default a terminal shows one after two seconds.
            batch_size: Has no effect, since the encoder forms its own batches.
        """
        if isinstance(texts, Mapping):
            raise TypeError("texts must be a str or a list of them, not a mapping")
        if truncate_dim is not None and not 1 <= truncate_dim <= self.dimensions:
            raise ValueError(f"truncate_dim must be from 1 to {self.dimensions}")
        start = self._prompt(prompt, prompt_name)
        given = [texts] if isinstance(texts, str) else texts
        inputs = [start + _checked(text, i) for i, text in enumerate(given)]
        # The token that ends a text is no part of its prompt.
        skipped = len(self._tokenizer.inner.encode(start).ids) - 1 if start else 0
        vectors = self._run(inputs, map(len, inputs), skipped, show_progress_bar)
        if truncate_dim is not None:
            vectors = vectors[:, :truncate_dim].copy()
        if normalize_embeddings:
            l2_norm(vectors, out=vectors)
        return vectors[0] if isinstance(texts, str) else vectors

    def encode_query(self, texts: str | Iterable[str], **options: Any) -> Floats:
        """`encode`, with the prompt called "query", or else with none."""
        return self._encode_as("query", texts, options)

    def encode_document(self, texts: str | Iterable[str], **options: Any) -> Floats:
        """`encode`, with the prompt called "document", or else with none."""
        return self._encode_as("document", texts, options)

    def _encode_as(
        self, name: str, texts: str | Iterable[str], options: dict[str, Any]
    ) -> Floats:
        if options.get("prompt") is None and options.get("prompt_name") is None:
            options["prompt_name"] = name
        return self.encode(texts, **options)


class CrossEncoder(_TextModel):
    """Scores pairs of texts with a reranker, as Sentence Transformers does.

    It takes any model for sequence classification of `Encoder`'s architectures, and
    has that class's arguments and promises. With `logits`, it leaves out the
    activation that the model asks for, which for a single score is a sigmoid unless
    the model says otherwise.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        precision: Precision = None,
        weights: str | os.PathLike[str] | None = None,
        revision: str | None = None,
        max_seq_length: int | None = None,
        logits: bool = False,
    ) -> None:
        task = LOGITS if logits else CLASSIFY
        super().__init__(model, task, precision, weights, revision, max_seq_length)

    def predict(
        self,
        pairs: Iterable[Sequence[str]] | Sequence[str],
        *,
        prompt: str | None = None,
        prompt_name: str | None = None,
        show_progress_bar: bool | None = None,
        batch_size: int | None = None,
    ) -> Floats:
        """A score for each pair, or a row of them if the model has several labels.

        A single pair gives just its own. A prompt goes before each first text.
        """
        if isinstance(pairs, str | Mapping):
            raise TypeError(f"predict takes pairs of texts, not {type(pairs).__name__}")
        given: list[Any] = list(pairs)
        is_single = bool(given) and isinstance(given[0], str)
        start = self._prompt(prompt, prompt_name)
        inputs = []
        for i, pair in enumerate([given] if is_single else given):
            if isinstance(pair, str | Mapping | set) or len(pair) != 2:
                raise ValueError(f"the input at {i} is not a pair of texts")
            first, second = pair
            inputs.append((start + _checked(first, i), _checked(second, i)))
        sizes = (len(first) + len(second) for first, second in inputs)
        scores = self._run(inputs, sizes, 0, show_progress_bar)
        if scores.shape[1] == 1:
            scores = scores[:, 0]
        return scores[0] if is_single else scores

    def rank(
        self,
        query: str,
        documents: Iterable[str],
        *,
        top_k: int | None = None,
        return_documents: bool = False,
    ) -> list[dict[str, Any]]:
        """Each document's `corpus_id`, `score` and maybe `text`, best first."""
        if isinstance(documents, str | Mapping):
            raise TypeError("documents must be a list of texts")
        texts = list(documents)
        scores = self.predict([(query, text) for text in texts])
        if scores.ndim != 1:
            raise ValueError("ranking needs a model that gives a single score")
        return [
            {"corpus_id": i, "score": float(scores[i])}
            | ({"text": texts[i]} if return_documents else {})
            for i in np.argsort(-scores, kind="stable")[:top_k].tolist()
        ]
