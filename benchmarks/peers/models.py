"""The language models that llama.cpp runs, made as GGUF files on first use."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download


@dataclass(frozen=True)
class Sizes:
    layers: int
    width: int
    hidden: int
    heads: int
    kv_heads: int
    vocabulary: int
    head_size: int = 64
    experts: int = 0
    experts_used: int = 0


SMOLLM2 = Sizes(30, width=576, hidden=1536, heads=9, kv_heads=3, vocabulary=49152)
# Those of Llama 3.2 1B.
DENSE = Sizes(16, width=2048, hidden=8192, heads=32, kv_heads=8, vocabulary=128256)
# Those of Granite 3 1B-A400M.
MIXTURE = Sizes(24, 1024, 512, 16, 8, 49152, experts=32, experts_used=8)
# Six of the 36 and the 48 layers of these two, with that share of the vocabulary,
# so that the output layer takes its real share of the time.
QWEN3_8B = Sizes(6, 4096, 12288, 32, 8, 25344, head_size=128)
QWEN3_30B = Sizes(6, 2048, 768, 32, 4, 18944, 128, experts=128, experts_used=8)
# Likewise eight of 32 layers, of which six are recurrent.
QWEN35_4B = Sizes(8, 2560, 9216, 16, 4, 62080, head_size=256)
DELTA_KEY_HEADS, DELTA_HEADS, DELTA_SIZE, DELTA_TAPS = 16, 32, 128, 4


def describe(writer: gguf.GGUFWriter, sizes: Sizes) -> None:
    writer.add_context_length(32768)
    writer.add_block_count(sizes.layers)
    writer.add_embedding_length(sizes.width)
    writer.add_feed_forward_length(sizes.hidden)
    writer.add_head_count(sizes.heads)
    writer.add_key_length(sizes.head_size)
    writer.add_value_length(sizes.head_size)
    writer.add_head_count_kv(sizes.kv_heads)
    writer.add_vocab_size(sizes.vocabulary)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(1e5)
    if sizes.experts:
        writer.add_expert_feed_forward_length(sizes.hidden)
        writer.add_expert_count(sizes.experts)
        writer.add_expert_used_count(sizes.experts_used)


def describe_qwen35(writer: gguf.GGUFWriter) -> None:
    writer.add_rope_dimension_count(64)
    writer.add_rope_dimension_sections([11, 11, 10, 0])
    writer.add_ssm_conv_kernel(DELTA_TAPS)
    writer.add_ssm_inner_size(DELTA_HEADS * DELTA_SIZE)
    writer.add_ssm_state_size(DELTA_SIZE)
    writer.add_ssm_time_step_rank(DELTA_HEADS)
    writer.add_ssm_group_count(DELTA_KEY_HEADS)


def hub_bytes(repository: str, name: str) -> bytes:
    return Path(hf_hub_download(repository, name)).read_bytes()


def add_smollm2(writer: gguf.GGUFWriter) -> None:
    read = partial(hub_bytes, "HuggingFaceTB/SmolLM2-135M-Instruct")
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
            halves = values.reshape(-1, 2, SMOLLM2.head_size // 2, SMOLLM2.width)
            values = halves.swapaxes(1, 2)
        values = values.reshape(tensor["shape"])
        writer.add_tensor(
            f"{names.get_name(name.removesuffix('.weight'))}.weight",
            values.astype(np.float16) if values.ndim == 2 else values,
        )


def add_minilm(writer: gguf.GGUFWriter) -> None:
    read = partial(hub_bytes, "sentence-transformers/all-MiniLM-L6-v2")
    writer.add_context_length(512)
    writer.add_block_count(6)
    writer.add_embedding_length(384)
    writer.add_feed_forward_length(1536)
    writer.add_head_count(12)
    writer.add_layer_norm_eps(1e-12)
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(2)
    writer.add_tokenizer_model("bert")
    # llama.cpp marks the pieces that start a word, where BERT marks the others.
    writer.add_token_list(
        [
            piece
            if piece[0] + piece[-1] == "[]"
            else f"\u2581{piece}".removeprefix("\u2581##")
            for piece in json.loads(read("tokenizer.json"))["model"]["vocab"]
        ]
    )
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, 6)
    for name, tensor in sorted(safetensors.deserialize(read("model.safetensors"))):
        if not name.startswith(("pooler", "embeddings.position_ids")):
            values = np.frombuffer(tensor["data"], np.float32).reshape(tensor["shape"])
            writer.add_tensor(str(names.get_name(name, (".weight", ".bias"))), values)


def add_random(writer: gguf.GGUFWriter, sizes: Sizes) -> None:
    """The output layer is the embeddings."""
    describe(writer, sizes)
    hybrid = writer.arch == "qwen35"
    if hybrid:
        describe_qwen35(writer)
    writer.add_tokenizer_model("none")
    width, hidden, head_size = sizes.width, sizes.hidden, sizes.head_size
    random = np.random.default_rng(0)
    most_rows = max(sizes.vocabulary, 2 * hidden * max(sizes.experts, 1))
    pool = random.standard_normal(most_rows * width, np.float32)
    pool = (pool * 0.02).astype(np.float16)

    def add(name: str, *shape: int, dtype: type = np.float16) -> None:
        count = int(np.prod(shape))
        values = pool[random.integers(pool.size - count + 1) :][:count]
        writer.add_tensor(
            f"{name}.weight", values.reshape(shape).astype(dtype, copy=False)
        )

    def add_norm(name: str, size: int = width) -> None:
        writer.add_tensor(f"{name}.weight", np.ones(size, np.float32))

    def add_delta_rule(block: str) -> None:
        values = DELTA_HEADS * DELTA_SIZE
        channels = values + 2 * DELTA_KEY_HEADS * DELTA_SIZE
        add(f"{block}.attn_qkv", channels, width)
        add(f"{block}.attn_gate", values, width)
        add(f"{block}.ssm_conv1d", channels, DELTA_TAPS, dtype=np.float32)
        add(f"{block}.ssm_alpha", DELTA_HEADS, width)
        add(f"{block}.ssm_beta", DELTA_HEADS, width)
        add(f"{block}.ssm_out", width, values)
        add_norm(f"{block}.ssm_norm", DELTA_SIZE)
        writer.add_tensor(f"{block}.ssm_dt.bias", np.zeros(DELTA_HEADS, np.float32))
        writer.add_tensor(f"{block}.ssm_a", np.full(DELTA_HEADS, -0.1, np.float32))

    def add_attention(block: str) -> None:
        if writer.arch.startswith("qwen3"):
            add_norm(f"{block}.attn_q_norm", head_size)
            add_norm(f"{block}.attn_k_norm", head_size)
        # Qwen3.5 has a gate beside each query.
        add(f"{block}.attn_q", sizes.heads * head_size * (2 if hybrid else 1), width)
        add(f"{block}.attn_k", sizes.kv_heads * head_size, width)
        add(f"{block}.attn_v", sizes.kv_heads * head_size, width)
        add(f"{block}.attn_output", width, sizes.heads * head_size)

    add("token_embd", sizes.vocabulary, width)
    add_norm("output_norm")
    suffix, experts = ("_exps", [sizes.experts]) if sizes.experts else ("", [])
    for layer in range(sizes.layers):
        block = f"blk.{layer}"
        add_norm(f"{block}.attn_norm")
        add_norm(f"{block}.{'post_attention_norm' if hybrid else 'ffn_norm'}")
        (add_delta_rule if hybrid and layer % 4 != 3 else add_attention)(block)
        add(f"{block}.ffn_gate{suffix}", *experts, hidden, width)
        add(f"{block}.ffn_up{suffix}", *experts, hidden, width)
        add(f"{block}.ffn_down{suffix}", *experts, width, hidden)
        if experts:
            add(f"{block}.ffn_gate_inp", *experts, width, dtype=np.float32)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@dataclass(frozen=True)
class Model:
    title: str
    # As llama-quantize names it.
    quantization: str
    fill: Callable[[gguf.GGUFWriter], None]
    architecture: str = "llama"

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
            writer = gguf.GGUFWriter(halves, self.architecture)
            self.fill(writer)
            finish(writer)
            subprocess.run(
                [quantizer, halves, quantized, self.quantization],
                capture_output=True,
                check=True,
            )
            quantized.rename(path)
        return path


SMALL = (
    Model("SmolLM2-135M", "Q4_K_M", add_smollm2),
    Model("dense-1B", "Q4_0", partial(add_random, sizes=DENSE)),
    Model("dense-1B", "Q4_K_M", partial(add_random, sizes=DENSE)),
    Model("experts-1B", "Q4_K_M", partial(add_random, sizes=MIXTURE)),
)
QWEN3_DENSE = Model("Qwen3-8B", "Q4_K_M", partial(add_random, sizes=QWEN3_8B), "qwen3")
QWEN3_SMALL_FILE = replace(QWEN3_DENSE, quantization="IQ3_S")
QWEN3_EXPERTS = Model(
    "Qwen3-30B-A3B", "Q4_K_M", partial(add_random, sizes=QWEN3_30B), "qwen3moe"
)
QWEN35 = Model("Qwen3.5-4B", "Q4_K_M", partial(add_random, sizes=QWEN35_4B), "qwen35")
MINILM = Model("all-MiniLM-L6-v2", "Q8_0", add_minilm, "bert")
