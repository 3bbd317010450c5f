// A small Llama for tests, which is the same file on every machine.

#ifndef NARROWMM_EXAMPLES_LLAMA_RANDOM_MODEL_H_
#define NARROWMM_EXAMPLES_LLAMA_RANDOM_MODEL_H_

#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/base/float16.h"
#include "narrowmm/testing/gguf_writer.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::llama {

constexpr int kRandomVocabulary = 50;

// Two layers of width 64, with four heads that share two sets of keys.
// RoPE turns `slowness` times as slowly.
inline test::GgufWriter RandomWriter(int64_t key_width = 32,
                                     float slowness = 1) {
  using test::Bytes;
  test::Random random(1);
  test::GgufWriter gguf;
  gguf.AddString("general.architecture", "llama");
  gguf.AddNumber("llama.block_count", 2);
  gguf.AddNumber("llama.attention.head_count", 4);
  gguf.AddNumber("llama.attention.head_count_kv", 2);
  gguf.AddNumber("llama.attention.layer_norm_rms_epsilon", 1e-5f);
  std::vector<float> factors = {1, 1, 1, 1, 1.5f, 3, 8, 8};
  for (float& factor : factors) factor *= slowness;
  gguf.AddTensor("rope_freqs.weight", test::kGgufF32, {8}, Bytes(factors));
  const auto add_norm = [&](const std::string& name) {
    gguf.AddTensor(name + ".weight", test::kGgufF32, {64},
                   Bytes(random.Gaussians(1, 64).values()));
  };
  const auto add = [&](const std::string& name, uint32_t type, int64_t rows,
                       int64_t cols) {
    const bool nibbles = type == test::kGgufQ4_0;
    std::string blocks;
    for (int64_t i = 0; i < rows * cols / 32; ++i) {
      blocks += Bytes<Float16>({ToFloat16(nibbles ? 0.03f : 0.002f)}) +
                Bytes(random.Integers<uint8_t>(1, nibbles ? 16 : 32).values());
    }
    gguf.AddTensor(name + ".weight", type, {rows, cols}, blocks);
  };
  add("token_embd", test::kGgufQ8_0, kRandomVocabulary, 64);
  add_norm("output_norm");
  for (const std::string layer : {"blk.0.", "blk.1."}) {
    add_norm(layer + "attn_norm");
    add(layer + "attn_q", test::kGgufQ4_0, 64, 64);
    add(layer + "attn_k", test::kGgufQ4_0, key_width, 64);
    add(layer + "attn_v", test::kGgufQ8_0, 32, 64);
    add(layer + "attn_output", test::kGgufQ4_0, 64, 64);
    add_norm(layer + "ffn_norm");
    add(layer + "ffn_gate", test::kGgufQ4_0, 96, 64);
    add(layer + "ffn_up", test::kGgufQ4_0, 96, 64);
    add(layer + "ffn_down", test::kGgufQ8_0, 64, 96);
  }
  return gguf;
}

inline std::string RandomModel() { return RandomWriter().File(); }

}  // namespace narrowmm::llama

#endif  // NARROWMM_EXAMPLES_LLAMA_RANDOM_MODEL_H_
