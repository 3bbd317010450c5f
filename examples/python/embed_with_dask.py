"""Embeds each line of a text file on a Dask cluster, and writes an npy file.

The vectors have the bits that one process would give, whatever the workers' CPUs
and however the lines are divided among them.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import narrowmm
import numpy as np
from distributed import Client


def embed(encoder: narrowmm.Encoder, texts: list[str]) -> np.ndarray:
    # Dask already runs a task on each core.
    narrowmm.set_threads(1)
    return encoder.encode(texts)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name on the hub, or a folder")
    parser.add_argument("texts", type=Path, help="UTF-8, with a text on each line")
    parser.add_argument("output", type=Path, help="a new file")
    parser.add_argument(
        "--scheduler", help="its address; by default a local cluster starts"
    )
    parser.add_argument(
        "--part", type=int, default=256, help="how many lines a task takes"
    )
    flags = parser.parse_args(arguments)
    if flags.output.exists():
        parser.error(f"{flags.output} exists already")

    with flags.texts.open(encoding="utf-8-sig") as file:
        texts = [line.removesuffix("\n") for line in file]
    encoder = narrowmm.Encoder(flags.model)
    local = {} if flags.scheduler else {"dashboard_address": None}
    with Client(flags.scheduler, **local) as client:
        # The pickle holds the weights, so the workers need no files.
        shared = client.scatter(encoder, broadcast=True, hash=False)
        tasks = [
            client.submit(embed, shared, texts[first : first + flags.part])
            for first in range(0, len(texts), flags.part)
        ]
        vectors = np.concatenate([encoder.encode([]), *client.gather(tasks)])
    with flags.output.open("xb") as output:
        np.save(output, vectors)


if __name__ == "__main__":
    main()
