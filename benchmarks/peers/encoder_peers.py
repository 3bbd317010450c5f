"""Encoders in other libraries, from texts to vectors, each at its best."""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx_attention
import texts
from cases import Array
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

Encode = Callable[[Sequence[str]], Array]
# From padded tokens and their mask to the last states.
Network = Callable[[Array, Array], Array]

# A batch has up to so many tokens, with its padding.
BUDGETS = (256, 1024, 4096)


def fastest(ways: Sequence[Encode], sample: Sequence[str]) -> Encode:
    def seconds(encode: Encode) -> float:
        encode(sample[:4])
        start = time.perf_counter()
        encode(sample)
        return time.perf_counter() - start

    return min(ways, key=seconds)


def tokenizer_of(model: str) -> Tokenizer:
    settings = Path(hf_hub_download(model, "sentence_bert_config.json")).read_text()
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(json.loads(settings)["max_seq_length"])
    return tokenizer


def batches(tokens: list[list[int]], budget: int) -> Iterator[list[int]]:
    """Of the texts' indices, longest first, so that little is padding."""
    order = sorted(range(len(tokens)), key=lambda i: -len(tokens[i]))
    while order:
        count = max(budget // len(tokens[order[0]]), 1)
        yield order[:count]
        order = order[count:]


def padded(tokens: Sequence[list[int]], padding: int) -> tuple[Array, Array]:
    lengths = np.array([len(each) for each in tokens])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, padding, np.int64)
    ids[mask] = np.concatenate(tokens)
    return ids, mask.astype(np.int64)


def padding_of(tokenizer: Tokenizer) -> int:
    return int(tokenizer.token_to_id("<pad>") or 0)


def pipeline(
    tokenizer: Tokenizer, network: Network, budget: int, streams: int
) -> Encode:
    """With several streams, each takes whole batches, as our threads do."""
    pool = ThreadPoolExecutor(streams)
    padding = padding_of(tokenizer)

    def encode(inputs: Sequence[str]) -> Array:
        tokenized = (
            [tokenizer.encode(inputs[0])]
            if len(inputs) == 1
            else tokenizer.encode_batch_fast(list(inputs))
        )
        tokens = [each.ids for each in tokenized]

        def run(indices: list[int]) -> Array:
            ids, mask = padded([tokens[i] for i in indices], padding)
            sums = (mask[:, None, :].astype(np.float32) @ network(ids, mask))[:, 0]
            return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))

        parts = list(batches(tokens, budget))
        vectors = np.concatenate(list((pool.map if streams > 1 else map)(run, parts)))
        return np.asarray(vectors[np.argsort(np.concatenate(parts))])

    return encode


def made(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        draft = path.with_name(f"draft {path.name}")
        make(draft)
        # OpenVINO keeps the weights in a second file.
        if draft.with_suffix(".bin").exists():
            draft.with_suffix(".bin").rename(path.with_suffix(".bin"))
        draft.rename(path)
    return path


def traceable(model: str, attention: str | None) -> tuple[Any, tuple[Any, Any]]:
    """The transformer as a function of two tensors, and an example of those."""
    import torch
    import transformers

    class States(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.inner = transformers.AutoModel.from_pretrained(
                model, attn_implementation=attention
            )

        def forward(self, input_ids: Any, attention_mask: Any) -> Any:
            return self.inner(input_ids, attention_mask=attention_mask)[0]

    ids, mask = padded([[5] * 9, [6] * 4], 1)
    return States().eval(), (torch.from_numpy(ids), torch.from_numpy(mask))


def onnx_runtime(
    model: str, variant: str, folder: Path
) -> Callable[[int, int], Network]:
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    def export(path: Path) -> None:
        import torch

        names = ["input_ids", "attention_mask"]
        torch.onnx.export(
            *traceable(model, "eager"),
            path,
            input_names=names,
            dynamic_axes={name: {0: "batch", 1: "tokens"} for name in names},
            dynamo=False,
        )
        optimized = optimize_model(str(path), model_type="bert")
        config = json.loads(Path(hf_hub_download(model, "config.json")).read_text())
        onnx_attention.fuse(optimized.model, config["num_attention_heads"])
        optimized.prune_graph()
        optimized.save_model_to_file(str(path))

    path = exact = made(folder / "f32.onnx", export)
    if variant == "int8":
        path = made(
            folder / "int8.onnx",
            lambda out: quantize_dynamic(
                exact, out, per_channel=True, extra_options={"DefaultTensorType": 1}
            ),
        )

    def start(threads: int, streams: int) -> Network:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads // streams
        session = onnxruntime.InferenceSession(path, options)
        return lambda ids, mask: np.asarray(
            session.run(None, {"input_ids": ids, "attention_mask": mask})[0]
        )

    return start


def open_vino(model: str, variant: str, folder: Path) -> Callable[[int, int], Network]:
    import threading

    import openvino

    core = openvino.Core()
    # It does not notice a cap on the instruction set when it chooses a type.
    has_bf16 = "ONEDNN_MAX_CPU_ISA" not in os.environ and "BF16" in core.get_property(
        "CPU", "OPTIMIZATION_CAPABILITIES"
    )
    if variant == "bf16" and not has_bf16:
        raise NotImplementedError("this CPU has no bf16")

    def convert(path: Path) -> None:
        module, example = traceable(model, None)
        converted = openvino.convert_model(module, example_input=example)
        converted.reshape({i: [-1, -1] for i in range(2)})
        openvino.save_model(converted, path, compress_to_fp16=False)

    def quantize(path: Path) -> None:
        import nncf

        if variant == "int8 weights":
            result = nncf.compress_weights(core.read_model(exact))
        else:
            tokenizer = tokenizer_of(model)
            samples = [
                list(padded([tokenizer.encode(text).ids], 0))
                for text in texts.mixed(64)
            ]
            result = nncf.quantize(
                core.read_model(exact),
                nncf.Dataset(samples),
                model_type=nncf.ModelType.TRANSFORMER,
                subset_size=len(samples),
            )
        openvino.save_model(result, path, compress_to_fp16=False)

    path = exact = made(folder / "f32.xml", convert)
    if "int8" in variant:
        path = made(folder / f"{variant}.xml", quantize)

    def start(threads: int, streams: int) -> Network:
        settings: dict[str, object] = {
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": streams,
        }
        # Its quantized activations of compressed weights need f32 between them.
        if variant in ("f32", "int8 weights") or not has_bf16:
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        compiled = core.compile_model(path, "CPU", settings)
        own = threading.local()

        def run(ids: Array, mask: Array) -> Array:
            if not hasattr(own, "request"):
                own.request = compiled.create_infer_request()
            result = own.request.infer(
                [ids, mask], share_inputs=True, share_outputs=True
            )
            return np.asarray(result[0])

        return run

    return start


def sentence_transformers(model: str, variant: str, threads: int) -> list[Encode]:
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(threads)
    dtype = {"f32": torch.float32, "bf16": torch.bfloat16}[variant]
    loaded = SentenceTransformer(model, device="cpu", model_kwargs={"dtype": dtype})

    def in_batches(size: int) -> Encode:
        return lambda inputs: np.asarray(loaded.encode(list(inputs), batch_size=size))

    return [in_batches(size) for size in (8, 32)]


def start(library: str, variant: str, model: str, threads: int, folder: Path) -> Encode:
    """Tries the ways to batch and to share out texts, and keeps the fastest."""
    if library == "sentence-transformers":
        for_many = sentence_transformers(model, variant, threads)
        for_one = for_many[:1]
    else:
        runtime = onnx_runtime if library == "ONNX Runtime" else open_vino
        begin = runtime(model, variant, folder)
        tokenizer = tokenizer_of(model)
        networks = {streams: begin(threads, streams) for streams in {1, threads}}
        for_one = [pipeline(tokenizer, networks[1], BUDGETS[0], 1)]
        for_many = [
            pipeline(tokenizer, network, budget, streams)
            for streams, network in networks.items()
            for budget in BUDGETS
        ]
    # Texts of about one length, as the batches of a long job have.
    middle = sorted(texts.mixed(), key=len)[750:]
    many = fastest(for_many, middle[: 128 if "MiniLM" in model else 32])
    return lambda inputs: (for_one[0] if len(inputs) == 1 else many)(inputs)
