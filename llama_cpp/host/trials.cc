#include "narrowmm/llama_cpp/host/trials.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "narrowmm/llama_cpp/host/host.h"
#include "narrowmm/llama_cpp/host/names.h"
#include "narrowmm/llama_cpp/host/trial.h"

namespace narrowmm::llama_cpp {
namespace {

// Where each side rounds an operand in its own way, and where neither does.
constexpr double kQuantized = 0.03;
constexpr double kHalves = 5e-3;
constexpr double kFloats = 1e-4;

constexpr absl::string_view kTypes[] = {"F32",  "F16",  "I32",  "I64",
                                        "Q4_0", "Q4_K", "Q6_K", "Q8_0"};

ggml_tensor* Products(const Host& ggml, Trial& t) {
  ggml_tensor* const x = t.Values({256, 3, 1, 1});
  ggml_tensor* sum = ggml.mul_mat(t, t.Values({256, 32, 1, 1}), x);
  for (const absl::string_view type : {"F16", "Q4_K", "Q6_K", "Q8_0"}) {
    sum =
        ggml.add(t, sum, ggml.mul_mat(t, t.Weights({256, 32, 1, 1}, type), x));
  }
  return sum;
}

ggml_tensor* Experts(const Host& ggml, Trial& t) {
  ggml_tensor* const experts = t.Weights({64, 32, 3, 1}, "Q4_0");
  return ggml.mul_mat_id(t, experts, t.Values({64, 2, 4, 1}),
                         t.Indices({2, 4, 1, 1}, 2));
}

ggml_tensor* Lookups(const Host& ggml, Trial& t) {
  ggml_tensor* const order = ggml.argsort(t, t.Values({32, 1, 1, 1}), 1);
  return ggml.get_rows(t, t.Weights({64, 32, 1, 1}, "Q4_0"), order);
}

ggml_tensor* Norms(const Host& ggml, Trial& t) {
  ggml_tensor* const x = t.Values({40, 3, 1, 1}, "F32", 0);
  ggml_tensor* const gained =
      ggml.mul(t, ggml.rms_norm(t, x, 0.5f), t.Values({40, 1, 1, 1}));
  return ggml.add(t, ggml.add(t, gained, ggml.norm(t, x, 0.5f)),
                  ggml.l2_norm(t, x, 0.5f));
}

ggml_tensor* Activations(const Host& ggml, Trial& t) {
  ggml_tensor* const x = ggml.scale_bias(t, t.Values({40, 3, 1, 1}), 3, 0);
  ggml_tensor* const gated = ggml.swiglu_oai(t, x, ggml.gelu(t, x), 1.7f, 2);
  ggml_tensor* const both = ggml.concat(t, gated, ggml.sigmoid(t, x), 0);
  ggml_tensor* const sum = ggml.add(t, ggml.swiglu_swapped(t, both), gated);
  // Only these short rows get a bias, since ggml of August 2025 mistakes it for
  // the scale in its vector loop.
  return ggml.add(t, ggml.soft_max_ext(t, sum, nullptr, 2, 0),
                  ggml.scale_bias(t, ggml.sum_rows(t, sum), 0.002f, 0.02f));
}

ggml_tensor* Rope(const Host& ggml, Trial& t) {
  ggml_tensor* x = t.Values({40, 2, 3, 1});
  ggml_tensor* const factors = t.Values({16, 1, 1, 1}, "F32", 0.5f);
  for (const int mode : {0, 2}) {
    x = ggml.rope_ext(t, x, t.Indices({3, 1, 1, 1}, 20), factors, 32, mode, 256,
                      100, 0.25f, 0.8f, 1.1f, 32, 1);
  }
  int sections[] = {6, 5, 5, 0};
  return ggml.rope_multi(t, x, t.Indices({12, 1, 1, 1}, 20), nullptr, 32,
                         sections, 8, 256, 100, 1, 0, 1, 32, 1);
}

// Older versions want 64 rows in a mask.
ggml_tensor* Mask(Trial& t) { return t.Values({8, 64, 1, 1}, "F16", -4); }

ggml_tensor* FlashAttention(const Host& ggml, Trial& t) {
  ggml_tensor* const queries = t.Values({32, 3, 4, 1});
  ggml_tensor* const cache = t.Values({32, 8, 2, 1}, "Q8_0");
  ggml_tensor* const keys = ggml.set_rows(t, cache, t.Values({32, 3, 2, 1}),
                                          t.Indices({3, 1, 1, 1}, 5, "I64"));
  ggml_tensor* const values = t.Values({32, 8, 2, 1}, "Q8_0");
  ggml_tensor* const out =
      ggml.flash_attn_ext(t, queries, keys, values, Mask(t), 0.7f, 2, 1.5f);
  ggml.flash_attn_ext_add_sinks(out, t.Values({4, 1, 1, 1}));
  return out;
}

ggml_tensor* Attention(const Host& ggml, Trial& t) {
  ggml_tensor* const queries = t.Values({32, 3, 4, 1});
  ggml_tensor* const scores =
      ggml.mul_mat(t, t.Values({32, 8, 2, 1}, "F16"), queries);
  ggml_tensor* const weights = ggml.soft_max_ext(t, scores, Mask(t), 0.7f, 2);
  return ggml.mul_mat(t, t.Values({8, 32, 2, 1}, "F16"), weights);
}

ggml_tensor* Convolution(const Host& ggml, Trial& t) {
  ggml_tensor* const window =
      ggml.cont(t, ggml.transpose(t, t.Values({20, 7, 1, 1})));
  return ggml.silu(t, ggml.ssm_conv(t, window, t.Values({4, 20, 1, 1})));
}

constexpr struct {
  absl::string_view subject;
  ggml_tensor* (*build)(const Host&, Trial&);
  double tolerance;
} kTrials[] = {
    {"products", Products, kQuantized},
    {"products of experts", Experts, kQuantized},
    {"lookups", Lookups, kFloats},
    {"norms", Norms, kFloats},
    {"activations", Activations, kHalves},
    {"RoPE", Rope, kFloats},
    {"flash attention", FlashAttention, kQuantized},
    {"attention", Attention, kHalves},
    {"convolutions", Convolution, kFloats},
};

// Three tokens of one sequence, in four heads of eight values and two groups.
ggml_tensor* Recurrent(const Node& model, int32_t slots, Trial& t) {
  const auto values = [&](Trial::Shape shape) { return t.Values(shape); };
  const auto& tensor = GetLayout().tensor;
  ggml_tensor* const result = values({8 * 4, 3 + 8 * slots, 1, 1});
  const auto set_sources = [&](std::initializer_list<ggml_tensor*> sources) {
    std::copy(sources.begin(), sources.end(), tensor.src(result));
  };
  tensor.op(result) = tensor.op(model.original);
  tensor.op_params(result)[0] = slots;
  if (model.op == Op::kDeltaRule) {
    set_sources({values({8, 2, 3, 1}), values({8, 2, 3, 1}),
                 values({8, 4, 3, 1}), values({1, 4, 3, 1}),
                 values({1, 4, 3, 1}), values({8 * 8 * 4, 1, 1, 1})});
  } else {
    set_sources({values({8, 8, 4, 2}), values({8, 4, 3, 1}),
                 values({4, 3, 1, 1}), values({1, 4, 1, 1}),
                 values({8, 2, 3, 1}), values({8, 2, 3, 1}),
                 t.Indices({1, 1, 1, 1}, 1)});
  }
  return result;
}

}  // namespace

absl::Status RunTrials() {
  constexpr absl::string_view kRemedy = "A newer narrowmm may know it";
  for (const absl::string_view type : kTypes) {
    if (TypeNamed(type) >= 0) continue;
    return Mismatch(absl::StrCat("has no type ", type), kRemedy);
  }
  for (const auto& trial : kTrials) {
    if (Trial::Agree([&](Trial& t) { return trial.build(GetHost(), t); },
                     trial.tolerance)) {
      continue;
    }
    return Mismatch(absl::StrCat("gives other results for ", trial.subject),
                    kRemedy);
  }
  return absl::OkStatus();
}

bool PassesOwnTrial(const Node& node) {
  if (node.op != Op::kDeltaRule && node.op != Op::kScan) return true;
  static std::mutex mutex;
  static auto* const verdicts = new std::map<std::pair<Op, int32_t>, bool>;
  const int32_t slots = node.op_params[0] > 1 ? 2 : 1;
  const std::lock_guard lock(mutex);
  const auto [verdict, is_new] = verdicts->try_emplace({node.op, slots});
  if (is_new) {
    verdict->second = Trial::Agree(
        [&](Trial& t) { return Recurrent(node, slots, t); }, kFloats);
  }
  return verdict->second;
}

}  // namespace narrowmm::llama_cpp
