"""A model's tokenizer, set up as transformers and Sentence Transformers do it."""

import json
from pathlib import Path
from typing import Any

from narrowmm._folder import read_json, require

# transformers takes the file of such a class as it is, and rebuilds any other.
_GENERIC_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")


def _read_vocabulary(path: Path) -> dict[str, int]:
    """A token's id is its line's number."""
    with path.open(encoding="utf-8-sig") as lines:
        # WordPiece splits at blanks, so none is part of a token.
        ids = {line.rstrip(" \t\n"): number for number, line in enumerate(lines)}
    ids.pop("", None)
    if absent := sorted({"[CLS]", "[SEP]", "[UNK]"} - ids.keys()):
        raise ValueError(f"{str(path)!r} has no {absent[0]}")
    # A stray line would give all later tokens their neighbours' embeddings.
    size = read_json(path.with_name("config.json")).get("vocab_size")
    if isinstance(size, int) and (count := max(ids.values()) + 1) > size:
        raise ValueError(
            f"{str(path)!r} has {count} lines, but the model has {size} tokens"
        )
    return ids


def _read(folder: Path) -> dict[str, Any]:
    if (folder / "tokenizer.json").exists():
        return read_json(folder / "tokenizer.json")
    # Older BERT folders have only a list of tokens.
    if (path := folder / "vocab.txt").exists():
        bert = require("tokenizers").BertWordPieceTokenizer(_read_vocabulary(path))
        return dict(json.loads(bert.to_str()))
    raise FileNotFoundError(f"{str(folder)!r} has no tokenizer.json or vocab.txt")


def _apply_settings(description: dict[str, Any], settings: dict[str, Any]) -> None:
    normalizer = description.get("normalizer") or {}
    if normalizer.get("type") == "BertNormalizer":
        normalizer["lowercase"] = settings.get("do_lower_case", True)
        normalizer["strip_accents"] = settings.get("strip_accents")
        normalizer["handle_chinese_chars"] = settings.get(
            "tokenize_chinese_chars", True
        )
    splitter = description.get("pre_tokenizer") or {}
    if splitter.get("type") == "ByteLevel":
        splitter["add_prefix_space"] = settings.get("add_prefix_space", False)
    elif "Metaspace" in str(splitter) and not settings.get("add_prefix_space", True):
        raise ValueError(
            "a SentencePiece tokenizer without add_prefix_space cannot run"
        )


def _add_tokens(tokenizer: Any, folder: Path, settings: dict[str, Any]) -> None:
    """Those that are listed beside the tokenizer's own file, and not in it."""
    by_id = {
        number: {"content": text}
        for text, number in read_json(folder / "added_tokens.json").items()
    } | {int(n): token for n, token in settings.get("added_tokens_decoder", {}).items()}
    listed: list[tuple[int | None, Any]] = [*sorted(by_id.items())]
    for source in (read_json(folder / "special_tokens_map.json"), settings):
        for key in ("additional_special_tokens", "extra_special_tokens"):
            tokens = source.get(key) or []
            for token in tokens.values() if isinstance(tokens, dict) else tokens:
                fields = token if isinstance(token, dict) else {"content": token}
                listed.append((None, {"special": True, "normalized": False} | fields))

    known = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    for number, fields in listed:
        text = fields["content"]
        if text not in known:
            known.add(text)
            fields.pop("__type", None)
            tokenizer.add_tokens([require("tokenizers").AddedToken(**fields)])
        if number not in (None, tokenizer.token_to_id(text)):
            raise ValueError(f"the tokenizer's files disagree on the id of {text!r}")


def _parse(description: str) -> Any:
    tokenizers = require("tokenizers")
    try:
        return tokenizers.Tokenizer.from_str(description)
    except Exception as error:  # The library raises no narrower kind.
        raise ValueError(f"the model's tokenizer is damaged: {error}") from error


class Tokenizer:
    """`inner` is the `tokenizers.Tokenizer`, which pads nothing."""

    def __init__(self, folder: Path) -> None:
        description = _read(folder) | {"padding": None, "truncation": None}
        settings = read_json(folder / "tokenizer_config.json")
        if settings.get("tokenizer_class") not in _GENERIC_CLASSES:
            _apply_settings(description, settings)
        modules = map(read_json, folder.glob("sentence_*_config.json"))
        if any(module.get("do_lower_case") for module in modules):
            steps = filter(None, [{"type": "Lowercase"}, description.get("normalizer")])
            description["normalizer"] = {"type": "Sequence", "normalizers": [*steps]}
        self.inner = _parse(json.dumps(description))
        _add_tokens(self.inner, folder, settings)
        if settings.get("split_special_tokens"):
            raise ValueError("a tokenizer that sets split_special_tokens cannot run")
        self._side = settings.get("truncation_side", "right")
        names = settings.get("model_input_names", ["token_type_ids"])
        self.has_types = "token_type_ids" in names

    @property
    def limit(self) -> int:
        return int(self.inner.truncation["max_length"])

    @limit.setter
    def limit(self, tokens: int) -> None:
        self.inner.enable_truncation(tokens, direction=self._side)
