"""Encoders, with no PyTorch."""

import json
import multiprocessing
import os
import pickle
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import narrowmm
import numpy as np
import pytest
from support import COMMAND, digest, each_setting, error, same_bits, stored

TEXTS = [
    "",
    "a",
    "B aa c",
    "Привет 🙂",
    "h g f " * 30,
    *(f"{'d ' * n}e" for n in range(30)),
]
PAIRS = list(zip(TEXTS, reversed(TEXTS), strict=True))


@pytest.mark.parametrize(
    ("precision", "golden"),
    [("int16", "9c4e02106281bb87"), ("int8", "7108ad684f255869")],
)
def test_a_text_has_its_golden_bits_in_any_batch(bert, precision, golden):
    for _ in each_setting():
        encoder = narrowmm.Encoder(bert, precision=precision)
        assert digest(encoder.encode(TEXTS)) == golden
        assert digest(np.stack([encoder.encode(text) for text in TEXTS])) == golden


def test_a_long_job_shows_progress_and_keeps_its_order(bert, capsys):
    encoder = narrowmm.Encoder(bert)
    vectors = encoder.encode(iter(TEXTS * 100), show_progress_bar=True)
    assert same_bits(vectors, np.tile(encoder.encode(TEXTS), (100, 1)))
    assert "3500/3500" in capsys.readouterr().err
    encoder.encode(TEXTS * 100)
    assert not capsys.readouterr().err
    assert encoder.encode([]).shape == (0, encoder.dimensions)


def test_threads_and_forked_children_share_an_encoder(bert):
    encoder = narrowmm.Encoder(bert)
    wanted = encoder.encode(TEXTS)
    with ThreadPoolExecutor(4) as pool:
        assert all(
            same_bits(each, wanted) for each in pool.map(encoder.encode, [TEXTS] * 20)
        )
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert all(
            same_bits(each, wanted) for each in pool.map(encoder.encode, [TEXTS] * 2)
        )


def test_a_pickle_needs_no_file(bert):
    encoder = narrowmm.Encoder(bert, precision="int8", max_seq_length=9)
    wanted = encoder.encode(TEXTS)
    shutil.rmtree(bert)
    for _ in range(2):
        encoder = pickle.loads(pickle.dumps(encoder))
        assert same_bits(encoder.encode(TEXTS), wanted)


def test_a_pickle_never_holds_other_weights(bert):
    encoder = narrowmm.Encoder(bert)
    (bert / "model.safetensors").write_bytes(b"rewritten")
    with pytest.raises(RuntimeError, match="has changed"):
        pickle.dumps(encoder)


@pytest.mark.parametrize("format", ["int16", "int8"])
def test_it_runs_what_pack_makes(bert, tmp_path, format):
    original = narrowmm.Encoder(bert).encode(TEXTS)
    packed = tmp_path / "packed"
    subprocess.run(
        [COMMAND, "pack", bert, "--all", "--as", format, "--output", packed], check=True
    )
    (bert / "model.safetensors").unlink()
    encoder = narrowmm.Encoder(bert, weights=packed)
    vectors = encoder.encode(TEXTS)
    assert 0 < error(vectors, original) < {"int16": 1e-3, "int8": 2e-2}[format]
    assert same_bits(pickle.loads(pickle.dumps(encoder)).encode(TEXTS), vectors)
    inside = packed.rename(bert / "packed.safetensors")
    for source in (inside, bert):
        assert same_bits(
            pickle.loads(pickle.dumps(narrowmm.Encoder(source))).encode(TEXTS), vectors
        )


def test_prompts_limits_and_sizes(bert):
    settings = {
        "prompts": {"query": "query: ", "document": "h "},
        "default_prompt_name": "query",
    }
    plain = narrowmm.Encoder(bert)
    # As Windows saves it.
    (bert / "config_sentence_transformers.json").write_text(
        json.dumps(settings), "utf-8-sig"
    )
    encoder = narrowmm.Encoder(bert)
    assert same_bits(encoder.encode("a"), plain.encode("query: a"))
    assert same_bits(encoder.encode_query("a"), plain.encode("query: a"))
    assert same_bits(encoder.encode_document("a"), plain.encode("h a"))
    assert same_bits(encoder.encode("a", prompt=""), plain.encode("A"))
    assert plain.max_seq_length == 40
    plain.max_seq_length = 5
    assert same_bits(plain.encode("a b c d e"), plain.encode("a b c"))
    short = plain.encode("a")[:4]
    got = plain.encode("a", truncate_dim=4, normalize_embeddings=True)
    assert error(got, short / np.linalg.norm(short)) < 1e-6


def test_a_reranker(reranker):
    model = pickle.loads(pickle.dumps(narrowmm.CrossEncoder(reranker)))
    scores = model.predict(PAIRS)
    assert same_bits(scores, [model.predict(pair) for pair in PAIRS])
    logits = narrowmm.CrossEncoder(reranker, logits=True).predict(PAIRS)
    assert error(scores, 1 / (1 + np.exp(-logits))) < 1e-6
    (best,) = model.rank("a", TEXTS, top_k=1)
    assert best["corpus_id"] == model.predict([("a", text) for text in TEXTS]).argmax()


def test_errors(bert, reranker, tmp_path):
    encoder, scorer = narrowmm.Encoder(bert), narrowmm.CrossEncoder(reranker)
    for kind, message, call in (
        (TypeError, "at 1 is NoneType", lambda: encoder.encode(["a", None])),
        (TypeError, "mapping", lambda: encoder.encode({"text": "a"})),
        (
            ValueError,
            "not a pair",
            lambda: scorer.predict([{"query": "a", "text": "b"}]),
        ),
        (TypeError, "at 0 is tuple", lambda: encoder.encode([("a", "b")])),
        (ValueError, "at 0 is not Unicode", lambda: encoder.encode("\ud800")),
        (ValueError, "'other'", lambda: encoder.encode("a", prompt_name="other")),
        (ValueError, "to 40", lambda: narrowmm.Encoder(bert, max_seq_length=41)),
        (ValueError, "'int4'", lambda: narrowmm.Encoder(bert, precision="int4")),
        (ValueError, "has a classifier", lambda: narrowmm.Encoder(reranker)),
        (ValueError, "no classifier", lambda: narrowmm.CrossEncoder(bert)),
        (ValueError, "at 0 is not a pair", lambda: scorer.predict(["a", "b", "c"])),
        (
            FileNotFoundError,
            "absent",
            lambda: narrowmm.Encoder(str(tmp_path / "absent")),
        ),
    ):
        with pytest.raises(kind, match=message):
            call()
    (bert / "tokenizer.json").write_text("{}")
    with pytest.raises(ValueError, match="tokenizer"):
        narrowmm.Encoder(bert)
    for name in ("tokenizer.json", "vocab.txt"):
        os.remove(bert / name)
    with pytest.raises(FileNotFoundError, match="tokenizer.json"):
        narrowmm.Encoder(bert)


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_vocabulary_from_another_system(bert, newline):
    texts = ["[PAD] a", *TEXTS]
    wanted, path = narrowmm.Encoder(bert).encode(texts), bert / "vocab.txt"
    path.write_text(path.read_text(), "utf-8-sig", newline=newline)
    assert same_bits(narrowmm.Encoder(bert).encode(texts), wanted)
    path.write_text("")
    with pytest.raises(ValueError, match="vocab.txt"):
        narrowmm.Encoder(bert)


def test_a_vocabulary_that_was_edited(bert):
    wanted, path = narrowmm.Encoder(bert).encode(TEXTS), bert / "vocab.txt"
    words = path.read_text().split("\n")
    config = json.loads((bert / "config.json").read_text())
    (bert / "config.json").write_text(json.dumps(config | {"vocab_size": len(words)}))
    path.write_text(" \t\n".join(words) + "\n\n\n")
    assert same_bits(narrowmm.Encoder(bert).encode(TEXTS), wanted)
    path.write_text("\n".join(["", *words]))
    with pytest.raises(ValueError, match=f"vocab.txt' has {len(words) + 1} lines"):
        narrowmm.Encoder(bert)


def test_a_pickle_of_0_3_0_opens():
    assert (
        digest(stored("encoder_0_3_0.pickle").encode(["a b", "c"]))
        == "c75efc0ec0f9096a"
    )
