"""Models from the hub. They run only with NARROWMM_HUB=1, since they are downloaded."""

import copy
import hashlib
import os

import narrowmm
import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from support import error, same_bits

pytestmark = pytest.mark.skipif(
    not os.environ.get("NARROWMM_HUB"), reason="it downloads models"
)

STORY = (
    "The ferry left the harbour at dawn, and by noon the island was a thin line on the "
    "horizon. Nobody on board had slept, so the cook made coffee twice."
)
TEXTS = [
    "",
    "water",
    "Поезд опаздывает.",
    "今天下雨。",
    " Two  spaces. ",
    STORY,
    STORY * 30,
]


def test_minilm_has_its_golden_hash():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    vectors = narrowmm.Encoder(name).encode(TEXTS)
    assert error(vectors, SentenceTransformer(name).encode(TEXTS)) < 1e-3
    assert hashlib.sha256(vectors.tobytes()).hexdigest()[:16] == "9fbc2833d8d1a989"


def test_a_reranker():
    name, pairs = (
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        [("Who made coffee?", t) for t in TEXTS],
    )
    difference = narrowmm.CrossEncoder(name).predict(pairs) - CrossEncoder(
        name
    ).predict(pairs)
    assert abs(difference).max() < 0.025


def test_smollm2():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    original = transformers.AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.float32
    )
    ids = transformers.AutoTokenizer.from_pretrained(name)(
        STORY, return_tensors="pt"
    ).input_ids
    model = narrowmm.torch.convert(copy.deepcopy(original))
    wanted, got = (each(ids).logits[0].log_softmax(-1) for each in (original, model))
    assert (wanted.exp() * (wanted - got)).sum(-1).mean() < 0.005
    assert same_bits(model(ids[:, :9]).logits, model(ids.repeat(2, 1)).logits[:1, :9])


def test_whisper():
    name = "openai/whisper-tiny"
    original = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    model = narrowmm.torch.convert(copy.deepcopy(original))
    assert model.config._attn_implementation == "narrowmm"
    seconds = np.arange(32000) / 16000
    sound = np.sin(2 * np.pi * 220 * seconds * (1 + seconds)) * np.sin(9 * seconds)
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(name)
    features = extractor(sound, sampling_rate=16000, return_tensors="pt").input_features
    options = {"language": "en", "max_new_tokens": 8}
    ids = original.generate(features, **options)
    assert torch.equal(model.generate(features, **options), ids)
    got, wanted = (
        each(features, decoder_input_ids=ids).logits for each in (model, original)
    )
    assert error(got, wanted) < 2e-3
