"""Usage: python_worker.py LIBRARY VARIANT MODEL THREADS FOLDER

Answers each line, a request in JSON, with the seconds that it took.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import texts

Job = Callable[[dict[str, Any]], float]


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def encoder(library: str, variant: str, model: str, threads: int, folder: Path) -> Job:
    """Encodes the request's `texts` so many `times`, and saves them in `file`."""
    import encoder_peers

    encode: encoder_peers.Encode
    if library == "narrowmm":
        import narrowmm

        narrowmm.set_threads(threads)
        precision: Any = variant
        encode = narrowmm.Encoder(model, precision=precision).encode
    else:
        encode = encoder_peers.start(library, variant, model, threads, folder)

    def run(request: dict[str, Any]) -> float:
        results = []
        seconds = median(
            timed(lambda: results.append(encode(request["texts"])))
            for _ in range(request["times"])
        )
        np.save(request["file"], results[-1])
        return seconds

    return run


def decoder(library: str, variant: str, model: str, threads: int) -> Job:
    """Generates so many `tokens` after a `prompt` of so many."""
    import torch
    import transformers

    torch.set_num_threads(threads)
    dtype = {"f32": torch.float32, "bf16": torch.bfloat16}[variant]
    loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=dtype)
    if library == "narrowmm":
        import narrowmm

        narrowmm.torch.convert(loaded)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(model)
    ids = tokenizer(" ".join(texts.words()[:2000]), return_tensors="pt").input_ids

    def generate(prompt: int, tokens: int) -> None:
        with torch.inference_mode():
            loaded.generate(
                ids[:, :prompt],
                do_sample=False,
                min_new_tokens=tokens,
                max_new_tokens=tokens,
            )

    generate(8, 4)
    return lambda request: timed(lambda: generate(**request))


def main(library: str, variant: str, model: str, threads: str, folder: str) -> None:
    # Libraries print to standard output as they like.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    try:
        if library == "narrowmm":
            import narrowmm

            narrowmm.set_isa(os.environ["NARROWMM_ISA"])
        job = (
            encoder(library, variant, model, int(threads), Path(folder))
            if model.startswith("sentence-transformers/")
            else decoder(library, variant, model, int(threads))
        )
    except Exception as error:
        print(repr(error), file=answers)
        raise
    print("ready", file=answers)
    for line in sys.stdin:
        print(job(json.loads(line)), file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
