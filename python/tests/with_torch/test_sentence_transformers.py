"""Encoders against Sentence Transformers, and in its place."""

import json
import pickle

import narrowmm
import pytest
import tokenizers
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from support import error, same_bits

KINDS = ["bert", "roberta", "xlm-roberta", "distilbert", "mpnet"]
TEXTS = [
    "",
    "A",
    "b [PAD] c",
    "h g f e " * 40,
    *(f"{'d a ' * n}e" for n in range(0, 50, 7)),
]
PAIRS = list(zip(TEXTS, reversed(TEXTS), strict=True))
POOLINGS = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


@pytest.mark.parametrize("kind", KINDS)
def test_embeddings(kind, make_sentence_transformer):
    folder = make_sentence_transformer(kind)
    theirs, ours = SentenceTransformer(str(folder)), narrowmm.Encoder(folder)
    vectors = ours.encode(TEXTS)
    assert error(vectors, theirs.encode(TEXTS)) < 1e-3
    narrowmm.torch.convert(theirs)
    assert same_bits(theirs.encode(TEXTS, batch_size=3), vectors)


@pytest.mark.parametrize("include_prompt", [True, False])
def test_poolings_and_prompts(include_prompt, make_sentence_transformer):
    folder = make_sentence_transformer("bert", POOLINGS, include_prompt)
    theirs, ours = SentenceTransformer(str(folder)), narrowmm.Encoder(folder)
    vectors = ours.encode_query(TEXTS)
    assert error(vectors, theirs.encode_query(TEXTS)) < 2e-3
    assert same_bits(narrowmm.torch.convert(theirs).encode_query(TEXTS), vectors)


@pytest.mark.parametrize("labels", [1, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_scores(kind, labels, make_transformer, tmp_path):
    auto = transformers.AutoModelForSequenceClassification
    folder = make_transformer(kind, auto, num_labels=labels)
    theirs = CrossEncoder(str(folder))
    wanted = theirs.predict(PAIRS)
    theirs.save(str(tmp_path / "again"))
    for source in (folder, tmp_path / "again"):
        assert error(narrowmm.CrossEncoder(source).predict(PAIRS), wanted) < 2e-3
    scores = narrowmm.torch.convert(theirs).predict(PAIRS)
    assert same_bits(scores, narrowmm.CrossEncoder(folder).predict(PAIRS))
    assert same_bits(theirs.predict(PAIRS, batch_size=1), scores)


def test_it_converts_what_is_in_memory_and_loses_nothing(make_sentence_transformer):
    folder = make_sentence_transformer("bert")
    model = SentenceTransformer(str(folder), truncate_dim=8)
    model[2].linear.bias += 1
    wanted = model.encode(TEXTS, truncate_dim=12)
    narrowmm.torch.convert(model)
    vectors = model.encode(TEXTS, truncate_dim=12)
    assert error(vectors, wanted) < 1e-3
    assert model.encode("a").shape == (8,)
    assert sum(parameter.numel() for parameter in model.parameters()) == 0
    assert same_bits(
        pickle.loads(pickle.dumps(model)).encode(TEXTS, truncate_dim=12), vectors
    )

    before = (folder / "model.safetensors").read_bytes()
    for call in (
        lambda: model.save(str(folder)),
        lambda: model.save_pretrained(str(folder)),
        lambda: model[0].save(str(folder)),
        lambda: model.encode("a", output_value="token_embeddings"),
    ):
        with pytest.raises(RuntimeError, match="converted"):
            call()
    assert (folder / "model.safetensors").read_bytes() == before


def test_another_architecture_is_refused_whole(make_transformer):
    model = SentenceTransformer(str(make_transformer("electra")))
    wanted = model.encode(TEXTS)
    with pytest.raises(ValueError, match="electra"):
        narrowmm.torch.convert(model)
    assert same_bits(model.encode(TEXTS), wanted)


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer_config.json": {"do_lower_case": False}},
        {"tokenizer_config.json": {"additional_special_tokens": ["##ry"]}},
        {"added_tokens.json": {"##ry": 6}},
        {"config_sentence_transformers.json": {"prompts": {"passage": "h "}}},
        {"config_sentence_transformers.json": {"prompts": {"query": "h "}, "default_prompt_name": "query"}},
    ],
)  # fmt: skip
def test_an_older_folder(files, make_sentence_transformer):
    folder = make_sentence_transformer("bert")
    ids = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).get_vocab()
    (folder / "vocab.txt").write_text(
        "\n".join(sorted(ids, key=ids.get)).replace("query", "##ry")
    )
    (folder / "tokenizer.json").unlink()
    for name, settings in {"tokenizer_config.json": {}, **files}.items():
        (folder / name).write_text(json.dumps(settings))
    texts = ["A b ##ry", *TEXTS]
    wanted = SentenceTransformer(str(folder)).encode_document(texts)
    assert error(narrowmm.Encoder(folder).encode_document(texts), wanted) < 1e-3
