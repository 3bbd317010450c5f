"""The language models that llama-bench runs, made as GGUF files on first use."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download


@dataclass(frozen=True)
class Sizes:
    """Of a Llama whose output layer is its embeddings, and whose heads have 64 values."""

    layers: int
    width: int
    hidden: int
    kv_heads: int
    vocabulary: int
    experts: int = 0
    experts_used: int = 0
    rope_base: float = 1e5


HEAD = 64
SMOLLM2 = Sizes(layers=30, width=576, hidden=1536, kv_heads=3, vocabulary=49152)
# Those of Llama 3.2 1B.
DENSE = Sizes(layers=16, width=2048, hidden=8192, kv_heads=8, vocabulary=128256)
# Those of Granite 3 1B-A400M.
MIXTURE = Sizes(24, 1024, 512, 8, 49152, experts=32, experts_used=8)


def describe(writer: gguf.GGUFWriter, sizes: Sizes) -> None:
    writer.add_context_length(8192)
    writer.add_block_count(sizes.layers)
    writer.add_embedding_length(sizes.width)
    writer.add_feed_forward_length(sizes.hidden)
    writer.add_head_count(sizes.width // HEAD)
    writer.add_head_count_kv(sizes.kv_heads)
    writer.add_vocab_size(sizes.vocabulary)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(sizes.rope_base)
    if sizes.experts:
        writer.add_expert_count(sizes.experts)
        writer.add_expert_used_count(sizes.experts_used)


def add_smollm2(writer: gguf.GGUFWriter) -> None:
    def read(name: str) -> bytes:
        return Path(
            hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name)
        ).read_bytes()

    describe(writer, SMOLLM2)
    tokenizer = json.loads(read("tokenizer.json"))["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(tokenizer["vocab"], key=tokenizer["vocab"].get))
    writer.add_token_merges(tokenizer["merges"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, SMOLLM2.layers)
    for name, tensor in sorted(safetensors.deserialize(read("model.safetensors"))):
        raw = np.frombuffer(tensor["data"], np.uint8)
        values = gguf.dequantize(raw, gguf.GGMLQuantizationType.BF16)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbours, where the original pairs a head's halves.
            values = values.reshape(-1, 2, HEAD // 2, SMOLLM2.width).swapaxes(1, 2)
        values = values.reshape(tensor["shape"])
        writer.add_tensor(
            f"{names.get_name(name.removesuffix('.weight'))}.weight",
            values.astype(np.float16) if values.ndim == 2 else values,
        )


def add_random(writer: gguf.GGUFWriter, sizes: Sizes) -> None:
    describe(writer, sizes)
    writer.add_tokenizer_model("none")
    width, hidden = sizes.width, sizes.hidden
    random = np.random.default_rng(0)
    pool = random.standard_normal(sizes.vocabulary * width, np.float32)
    pool = (pool * 0.02).astype(np.float16)

    def add(name: str, *shape: int, dtype: type = np.float16) -> None:
        count = int(np.prod(shape))
        values = pool[random.integers(pool.size - count + 1) :][:count]
        writer.add_tensor(
            f"{name}.weight", values.reshape(shape).astype(dtype, copy=False)
        )

    def add_norm(name: str) -> None:
        writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))

    add("token_embd", sizes.vocabulary, width)
    add_norm("output_norm")
    suffix, experts = ("_exps", [sizes.experts]) if sizes.experts else ("", [])
    for block in (f"blk.{layer}" for layer in range(sizes.layers)):
        add_norm(f"{block}.attn_norm")
        add_norm(f"{block}.ffn_norm")
        add(f"{block}.attn_q", width, width)
        add(f"{block}.attn_k", sizes.kv_heads * HEAD, width)
        add(f"{block}.attn_v", sizes.kv_heads * HEAD, width)
        add(f"{block}.attn_output", width, width)
        add(f"{block}.ffn_gate{suffix}", *experts, hidden, width)
        add(f"{block}.ffn_up{suffix}", *experts, hidden, width)
        add(f"{block}.ffn_down{suffix}", *experts, width, hidden)
        if experts:
            add(f"{block}.ffn_gate_inp", *experts, width, dtype=np.float32)


@dataclass(frozen=True)
class Model:
    title: str
    # As llama-quantize names it.
    quantization: str
    fill: Callable[[gguf.GGUFWriter], None]

    @property
    def name(self) -> str:
        return f"{self.title}-{self.quantization}"

    def file(self, folder: Path, quantizer: Path) -> Path:
        path = folder / f"{self.name}.gguf"
        if path.exists():
            return path
        print(f"Making {path} (once)", file=sys.stderr)
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            halves, quantized = Path(drafts, "f16"), Path(drafts, "quantized")
            writer = gguf.GGUFWriter(halves, "llama")
            self.fill(writer)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
            writer.close()
            subprocess.run(
                [quantizer, halves, quantized, self.quantization],
                capture_output=True,
                check=True,
            )
            quantized.rename(path)
        return path


ALL = (
    Model("SmolLM2-135M", "Q4_K_M", add_smollm2),
    Model("dense-1B", "Q4_0", lambda writer: add_random(writer, DENSE)),
    Model("dense-1B", "Q4_K_M", lambda writer: add_random(writer, DENSE)),
    Model("experts-1B", "Q4_K_M", lambda writer: add_random(writer, MIXTURE)),
)
