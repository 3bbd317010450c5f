"""A model's tokenizer, set up as transformers and Sentence Transformers do it."""

import json
from pathlib import Path
from typing import Any

from narrowmm._folder import read_json, require


def _from_vocabulary(path: Path) -> Any:
    """Older BERT folders have only a list of tokens."""
    bert = require("tokenizers").BertWordPieceTokenizer(str(path))
    return require("tokenizers").Tokenizer.from_str(bert.to_str())


def describe(folder: Path, *, lower_case: bool) -> str:
    """The tokenizer in `folder`, as the JSON that `tokenizers` reads."""
    if (folder / "tokenizer.json").exists():
        description = read_json(folder / "tokenizer.json")
    elif (folder / "vocab.txt").exists():
        description = json.loads(_from_vocabulary(folder / "vocab.txt").to_str())
    else:
        raise FileNotFoundError(f"{str(folder)!r} has no tokenizer.json or vocab.txt")
    description["padding"] = description["truncation"] = None

    # These settings overrule what the file says.
    settings = read_json(folder / "tokenizer_config.json")
    normalizer = description.get("normalizer")
    if normalizer and normalizer["type"] == "BertNormalizer":
        for setting, field in (
            ("do_lower_case", "lowercase"),
            ("strip_accents", "strip_accents"),
            ("tokenize_chinese_chars", "handle_chinese_chars"),
        ):
            normalizer[field] = settings.get(setting, normalizer[field])
    if lower_case:
        steps = [{"type": "Lowercase"}, *([normalizer] if normalizer else [])]
        description["normalizer"] = {"type": "Sequence", "normalizers": steps}
    return json.dumps(description)


def build(description: str, limit: int, side: str) -> Any:
    """A tokenizer that keeps `limit` tokens, and cuts the rest off that side."""
    try:
        tokenizer = require("tokenizers").Tokenizer.from_str(description)
    except ImportError:
        raise
    except Exception as error:  # The library raises no narrower kind.
        raise ValueError(f"the model's tokenizer is damaged: {error}") from error
    tokenizer.enable_truncation(limit, direction=side)
    return tokenizer
