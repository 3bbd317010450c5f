"""Checks that llama-server and llama-embedding give real models one result."""

import argparse
import json
import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import ggml_build
import gguf
import models
import numpy as np
from architectures import try_ways
from builds import PLUGIN, ROOT, native_backend

PROGRAMS = ggml_build.environment() / f"build-{ggml_build.cpu_digest()}" / "bin"
MODELS = ggml_build.environment() / "models"
SMOLLM2 = models.SMALL[0]

TEXT = (ROOT / "LICENSE").read_text()
PROMPT = f"{TEXT[:3000]}\n\nIn plain words, this says that"


def file_of(model: models.Model) -> Path:
    return model.file(MODELS, PROGRAMS / "llama-quantize")


def write_adapter(path: Path) -> None:
    """A random LoRA of rank 8 for SmolLM2's queries."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, 8)
    random = np.random.default_rng(0)
    width = models.SMOLLM2.width
    for layer in range(models.SMOLLM2.layers):
        for part, shape in (("a", (8, width)), ("b", (width, 8))):
            values = random.normal(0, 0.05, shape).astype(np.float16)
            writer.add_tensor(f"blk.{layer}.attn_q.weight.lora_{part}", values)
    models.finish(writer)


def library_results(*flags: str) -> dict[str, object]:
    return dict(try_ways(file_of(SMOLLM2), native_backend(), *flags).hashes)


def ask(port: int, path: str, body: dict[str, Any] | None = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/{path}", data) as answer:
        return json.load(answer)


@contextmanager
def server(*flags: str) -> Iterator[int]:
    """Yields its port on the loopback address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        PROGRAMS / "llama-server",
        "-m",
        file_of(SMOLLM2),
        "--port",
        port,
        *flags,
    ]
    with subprocess.Popen(
        list(map(str, command)), stderr=subprocess.DEVNULL
    ) as process:
        try:
            while process.poll() is None:
                try:
                    ask(port, "health")
                    break
                except urllib.error.URLError:
                    time.sleep(0.2)
            yield port
        finally:
            process.terminate()


def complete(port: int, prompt: str) -> Any:
    body = {
        "prompt": prompt,
        "n_predict": 64,
        "temperature": 0,
        "n_probs": 5,
        "ignore_eos": True,
    }
    return ask(port, "completion", body)


def server_results() -> dict[str, object]:
    answers = {}
    with server() as port:
        answers["alone"] = complete(port, PROMPT)
        answers["again"] = complete(port, PROMPT)
        answers["after one that starts alike"] = [
            complete(port, p) for p in (PROMPT[:900], PROMPT)
        ][1]
    with server() as port, ThreadPoolExecutor(9) as pool:
        prompts = [TEXT[100 * i : 400 * i] for i in range(1, 9)]
        prompts.insert(2, PROMPT)
        answers["among eight others"] = list(pool.map(complete, [port] * 9, prompts))[2]
    with server("-t", "1", "-ub", "32") as port:
        answers["-t 1 -ub 32"] = complete(port, PROMPT)
    draft = file_of(replace(SMOLLM2, quantization="Q4_0"))
    with server("--spec-type", "draft-simple", "--model-draft", str(draft)) as port:
        drafted = complete(port, PROMPT)
    answers[f"with {drafted['timings']['draft_n_accepted']} drafts accepted"] = drafted
    return {way: answer["completion_probabilities"] for way, answer in answers.items()}


def embedding_results() -> dict[str, object]:
    sentence = "A kernel's bits should not depend on its neighbours."
    others = [line.strip() for line in TEXT.splitlines() if line.strip()]

    # The program may exit before its last lines are printed. These fill a batch
    # each, and take their place.
    fillers = ["a " * 506] * 3

    def embed(before: int, after: int, *flags: str) -> object:
        lines = [*others[:before], sentence, *others[before : before + after], *fillers]
        command = [
            PROGRAMS / "llama-embedding",
            "-m",
            file_of(models.MINILM),
            "-b",
            512,
            *flags,
        ]
        command += [
            "--embd-output-format",
            "raw",
            "--embd-normalize",
            -1,
            "-p",
            "\n".join(lines),
        ]
        output = subprocess.check_output(
            list(map(str, command)), stderr=subprocess.DEVNULL
        )
        return output.splitlines()[before]

    return {
        "alone": embed(0, 0),
        "first of 4": embed(0, 3),
        "among 30": embed(17, 12),
        "last of 60, on one thread": embed(59, 0, "-t", "1"),
    }


def agree(title: str, results: dict[str, object]) -> bool:
    first = next(iter(results.values()))
    for way, result in results.items():
        print(
            f"{title}, {way}: {'the same' if result == first else 'differs'}",
            flush=True,
        )
    return len(results) > 1 and all(result == first for result in results.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--stock", action="store_true", help="run the programs without the plug-in"
    )
    targets = ["llama-server", "llama-embedding", "llama-quantize"]
    stock = parser.parse_args().stock
    subprocess.run(
        [str(ROOT / "llama_cpp/compile.sh"), str(PROGRAMS.parent), *targets],
        stdout=sys.stderr,
        check=True,
    )
    os.environ.pop("GGML_BACKEND_PATH", None)
    if not stock:
        os.environ["GGML_BACKEND_PATH"] = str(PLUGIN)
    flags = ["--plugin="] if stock else []
    adapter = file_of(SMOLLM2).with_name("SmolLM2-adapter.gguf")
    write_adapter(adapter)
    outcomes = [
        agree("SmolLM2", library_results("--tokens=560", *flags)),
        agree("SmolLM2 with LoRA", library_results(f"--lora={adapter}", *flags)),
        agree("llama-server", server_results()),
        agree("llama-embedding", embedding_results()),
    ]
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
