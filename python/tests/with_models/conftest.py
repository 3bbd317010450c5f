import json

import numpy as np
import pytest
from support import write_safetensors

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ":", "query", *"abcdefgh", "##a"]


def write_bert(folder, *, labels=0):
    """A small BERT, whose weights are the same with every numpy."""
    count = 0

    def values(*shape):
        nonlocal count
        indices = np.arange(count, count := count + np.prod(shape), dtype=np.uint64)
        return ((indices**3 % 1009).astype(np.float32).reshape(shape) - 504) / 2048

    tensors = {
        "embeddings.word_embeddings.weight": values(len(WORDS), 32),
        "embeddings.position_embeddings.weight": values(40, 32),
        "embeddings.token_type_embeddings.weight": values(2, 32),
    }
    layer = "encoder.layer.0"
    for name, shape in {
        "embeddings.LayerNorm": (32,),
        **{
            f"{layer}.attention.self.{name}": (32, 32)
            for name in ("query", "key", "value")
        },
        f"{layer}.attention.output.dense": (32, 32),
        f"{layer}.attention.output.LayerNorm": (32,),
        f"{layer}.intermediate.dense": (64, 32),
        f"{layer}.output.dense": (32, 64),
        f"{layer}.output.LayerNorm": (32,),
        **({"pooler.dense": (32, 32), "classifier": (labels, 32)} if labels else {}),
    }.items():
        tensors[f"{name}.weight"] = values(*shape) + (len(shape) == 1)
        tensors[f"{name}.bias"] = values(shape[0])
    folder.mkdir()
    write_safetensors(folder / "model.safetensors", tensors)
    config = {"model_type": "bert", "num_hidden_layers": 1, "num_attention_heads": 2}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    return folder


@pytest.fixture
def bert(tmp_path):
    return write_bert(tmp_path / "bert")


@pytest.fixture
def reranker(tmp_path):
    return write_bert(tmp_path / "reranker", labels=1)
