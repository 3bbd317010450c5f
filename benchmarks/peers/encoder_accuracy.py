"""Measures our encoders against sentence-transformers in f32, on real models."""

import argparse
import sys
from typing import Final

import numpy as np
import sentence_transformers
import texts
from from_python import cosines, our_package

ENCODERS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/distiluse-base-multilingual-cased-v2",
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
)
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
PRECISIONS: Final = ("int16", "int8")
# Logits this far apart must keep their order.
MARGIN = 0.05


def measure_encoder(model: str, inputs: list[str]) -> None:
    import narrowmm

    original = sentence_transformers.SentenceTransformer(model, device="cpu")
    wanted = np.asarray(original.encode(inputs, batch_size=8))
    for precision in (None, *PRECISIONS):
        each = cosines(
            narrowmm.Encoder(model, precision=precision).encode(inputs), wanted
        )
        print(
            f"{model} in {precision or 'the default'}: the mean cosine is {each.mean():.6f}, and the",
            f"lowest {each.min():.6f}, for {inputs[each.argmin()][:20]!r}.",
            flush=True,
        )


def measure_reranker(model: str, inputs: list[str]) -> None:
    import narrowmm
    import torch

    # Half of the queries come from their own document, and so score high.
    pairs = [
        (" ".join(text.split()[1:6]) if i % 2 else texts.QUERY, text)
        for i, text in enumerate(inputs)
    ]
    original = sentence_transformers.CrossEncoder(model, device="cpu")
    wanted = original.predict(pairs, batch_size=8, activation_fn=torch.nn.Identity())
    is_ahead = wanted[:, None] - wanted >= MARGIN
    for precision in PRECISIONS:
        got = narrowmm.CrossEncoder(model, precision=precision, logits=True).predict(
            pairs
        )
        print(
            f"{model} in {precision}: a logit is off by up to {abs(got - wanted).max():.4f},",
            f"and {(is_ahead & (got[:, None] <= got)).sum()} of {is_ahead.sum()} orders change.",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="benchmarks/compare --accuracy", description=__doc__
    )
    parser.add_argument("--encoder", action="append", default=[], metavar="MODEL")
    parser.add_argument("--reranker", action="append", default=[], metavar="MODEL")
    flags = parser.parse_args()
    if not flags.encoder and not flags.reranker:
        flags.encoder, flags.reranker = ENCODERS, [RERANKER]
    sys.path.insert(0, str(our_package()))
    inputs = [*texts.awkward(), *texts.mixed(850)]
    print(f"There are {len(inputs)} texts.")
    for model in flags.reranker:
        measure_reranker(model, inputs)
    for model in flags.encoder:
        measure_encoder(model, inputs)


if __name__ == "__main__":
    main()
