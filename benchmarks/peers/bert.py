"""all-MiniLM-L6-v2: its files, real tokens for it, and its embeddings in fp64."""

import json
import re
from pathlib import Path

import numpy as np
import safetensors.numpy
import scipy.special
from cases import Array
from huggingface_hub import hf_hub_download

ORIGINAL = "sentence-transformers/all-MiniLM-L6-v2"
ONNX = "Xenova/all-MiniLM-L6-v2"
TEXT = Path(__file__).resolve().parent.parent.parent / "LICENSE"


def folder() -> Path:
    names = ("config.json", "model.safetensors", "vocab.txt")
    return {Path(hf_hub_download(ORIGINAL, name)).parent for name in names}.pop()


def onnx_file(name: str) -> bytes:
    return Path(hf_hub_download(ONNX, f"onnx/{name}.onnx")).read_bytes()


def tokens(sentences: int, length: int) -> Array:
    """Runs of the words in TEXT that are tokens by themselves."""
    words = (folder() / "vocab.txt").read_text(encoding="utf-8").splitlines()
    ids = {word: index for index, word in enumerate(words)}
    text = re.findall(r"\w+|\S", TEXT.read_text(encoding="utf-8").lower())
    known = [ids[word] for word in text if word in ids]
    inner = np.array(known[: sentences * (length - 2)]).reshape(sentences, -1)
    ends = ((0, 0), (ids["[CLS]"], ids["[SEP]"]))
    return np.pad(inner, ((0, 0), (1, 1)), constant_values=ends)


def embeddings(ids: Array) -> Array:
    config = json.loads((folder() / "config.json").read_text())
    stored = safetensors.numpy.load_file(folder() / "model.safetensors")
    weights = {name: array.astype(np.float64) for name, array in stored.items()}

    def dense(name: str, x: Array) -> Array:
        return np.asarray(x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"])

    def norm(name: str, x: Array) -> Array:
        deviation = np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_eps"])
        x = (x - x.mean(-1, keepdims=True)) / deviation
        gains, bias = (weights[f"{name}.LayerNorm.{end}"] for end in ("weight", "bias"))
        return np.asarray(x * gains + bias)

    x = norm(
        "embeddings",
        weights["embeddings.word_embeddings.weight"][ids]
        + weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
        + weights["embeddings.token_type_embeddings.weight"][0],
    )
    for layer in (f"encoder.layer.{i}" for i in range(config["num_hidden_layers"])):
        queries, keys, values = (
            dense(f"{layer}.attention.self.{name}", x)
            .reshape(*ids.shape, config["num_attention_heads"], -1)
            .swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        scores = queries @ keys.swapaxes(2, 3) / np.sqrt(keys.shape[3])
        mixed = (scipy.special.softmax(scores, -1) @ values).swapaxes(1, 2)
        added = dense(f"{layer}.attention.output.dense", mixed.reshape(x.shape))
        x = norm(f"{layer}.attention.output", x + added)
        hidden = dense(f"{layer}.intermediate.dense", x)
        added = dense(f"{layer}.output.dense", hidden * scipy.special.ndtr(hidden))
        x = norm(f"{layer}.output", x + added)
    pooled = x.mean(axis=1)
    return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))
