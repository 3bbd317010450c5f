// Attention, whether a graph has it as one node or as several.

#include "narrowmm/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/sizes.h"
#include "narrowmm/llama_cpp/tensors.h"
#include "narrowmm/rowwise/pointwise.h"

namespace narrowmm::llama_cpp {
namespace {

// Operands have ggml's axes: a head's elements, tokens, heads and sequences.
struct AttentionNode {
  // FLASH_ATTN_EXT. Otherwise the result is a MUL_MAT with those axes too, and
  // the values are transposed.
  bool is_flash() const { return result->op == Op::kFlashAttention; }

  const Node* result;
  const Node* queries;
  const Node* keys;
  const Node* values;
  // These three may be null.
  const Node* mask;
  const Node* sinks;
  const Node* listed_rows;

  float scale;
  float max_bias;  // ALiBi's, or 0.
  float soft_cap;  // Or 0.
};

// The library would take a stride of 0 for its default.
bool HasPlainRows(const Node& tensor) {
  return tensor.nb[0] == tensor.encoding->block_bytes &&
         std::count(tensor.nb, tensor.nb + kAxes, 0) == 0;
}

// Those of ALiBi's paper, in which heads past a power of two take the odd steps
// of a series that is twice as fine.
absl::StatusOr<std::vector<float>> Slopes(float max_bias, int64_t heads) {
  constexpr double kLn2 = 0.6931471805599453;
  if (!(max_bias > 0)) return std::vector<float>();
  std::vector<float> slopes(heads);
  int64_t coarse = 1;
  while (2 * coarse <= heads) coarse *= 2;
  for (int64_t h = 0; h < heads; ++h) {
    const int64_t halves = h < coarse ? 2 * (h + 1) : 2 * (h - coarse) + 1;
    slopes[h] =
        static_cast<float>(-kLn2 * max_bias * static_cast<double>(halves) /
                           static_cast<double>(2 * coarse));
  }
  // libm's exp would differ from one system to the next.
  const MatrixView<float> row(slopes.data(), 1, heads);
  NARROWMM_RETURN_IF_ERROR(Apply(Function::kExp, row, row, OwnContext()));
  return slopes;
}

// A node as one call of Attend, or as one for each of its sequences.
class Calls {
 public:
  explicit Calls(const AttentionNode& node, std::vector<float> slopes = {})
      : node_(node),
        slopes_(std::move(slopes)),
        tokens_(node.queries->ne[1]),
        heads_(node.queries->ne[2]),
        sequences_(node.queries->ne[3]),
        query_cols_(heads_ * node.keys->ne[0]),
        value_size_(node.result->ne[0]),
        in_call_(GoTogether() ? sequences_ : 1) {}

  // A call with no queries.
  absl::Status Check() const {
    return Attend({nullptr, 0, query_cols_}, CacheFrom(0), {},
                  {nullptr, 0, heads_ * value_size_}, Options(), OwnContext());
  }

  absl::StatusOr<size_t> WorkBytes(int threads) const {
    const Context context = ContextForSizing(threads);
    NARROWMM_ASSIGN_OR_RETURN(
        const size_t scratch,
        AttentionScratchBytes(heads_, CacheFrom(0), SequencesFrom(0),
                              &context));
    return QueryBytes() + OutBytes() + scratch;
  }

  // One for each copy, and those of each call.
  int phases() const {
    return static_cast<int>((QueryBytes() > 0 ? 1 : 0) +
                            (OutBytes() > 0 ? 1 : 0) +
                            sequences_ / in_call_ * ThreadShare::kPhases);
  }

  // The work memory has any copy of the queries, then any of the result, and
  // then the scratch.
  absl::Status operator()(const Thread& thread, int phase) const {
    std::byte* const work = thread.work.data();
    const MatrixView<float> copy(reinterpret_cast<float*>(work),
                                 sequences_ * tokens_, query_cols_);
    const MatrixView<float> out(
        static_cast<float*>(node_.is_flash() ? node_.result->data
                                             : work + QueryBytes()),
        sequences_ * tokens_, heads_ * value_size_);
    const int of_calls = QueryBytes() > 0 ? phase - 1 : phase;
    const int64_t first = of_calls / ThreadShare::kPhases * in_call_;
    if (of_calls < 0) return CopyQueries(thread, copy);
    if (first == sequences_) return CopyOut(thread, out);

    AttentionOptions options = Options();
    if (node_.mask != nullptr) {
      options.mask = node_.mask->type == Type::kF16 ? MaskFrom<Float16>(first)
                                                    : MaskFrom<float>(first);
      options.slopes = slopes_;
    }
    Context context = SharedContext(thread, of_calls % ThreadShare::kPhases,
                                    QueryBytes() + OutBytes());
    return Attend(
        AllQueries().value_or(copy).Rows(first * tokens_, in_call_ * tokens_),
        CacheFrom(first), SequencesFrom(first),
        out.Rows(first * tokens_, in_call_ * tokens_), options, &context);
  }

 private:
  // One call takes one mask, whose rows are evenly spaced.
  bool GoTogether() const {
    const Node* const mask = node_.mask;
    return node_.is_flash() &&
           (mask == nullptr || (mask->ne[3] == sequences_ &&
                                mask->nb[3] == tokens_ * mask->nb[1]));
  }

  // As a row for each token, if they lie that way.
  std::optional<MatrixView<const float>> AllQueries() const {
    const Node& q = *node_.queries;
    const size_t stride = tokens_ > 1 ? q.nb[1] : q.nb[3];
    if ((heads_ > 1 && q.nb[2] != q.ne[0] * sizeof(float)) ||
        (sequences_ > 1 && q.nb[3] != tokens_ * stride) ||
        stride < query_cols_ * sizeof(float)) {
      return std::nullopt;
    }
    return MatrixView<const float>(At<const float>(q, 0, 0),
                                   sequences_ * tokens_, query_cols_,
                                   stride / sizeof(float));
  }

  size_t BytesOfRows(int64_t cols) const {
    return RoundUp(sequences_ * tokens_ * cols * int64_t{sizeof(float)},
                   kCacheLine);
  }
  size_t QueryBytes() const {
    return AllQueries().has_value() ? 0 : BytesOfRows(query_cols_);
  }
  size_t OutBytes() const {
    return node_.is_flash() ? 0 : BytesOfRows(heads_ * value_size_);
  }

  // Calls body(row, token, head, sequence) for this thread's part of the heads.
  template <typename Body>
  absl::Status ForEachOwnHead(const Thread& thread, const Body& body) const {
    const Part own = thread.PartOf(sequences_ * tokens_ * heads_);
    for (int64_t i = own.first; i < own.end(); ++i) {
      const int64_t row = i / heads_;
      body(row, row % tokens_, i % heads_, row / tokens_);
    }
    return absl::OkStatus();
  }

  absl::Status CopyQueries(const Thread& thread, MatrixView<float> copy) const {
    const int64_t size = node_.queries->ne[0];
    return ForEachOwnHead(thread, [&](int64_t row, int64_t token, int64_t head,
                                      int64_t sequence) {
      std::copy_n(At<const float>(*node_.queries, 0, token, head, sequence),
                  size, &copy(row, head * size));
    });
  }

  // The result may be where the operands of the nodes before it were, so it is
  // written only once all threads have read those.
  absl::Status CopyOut(const Thread& thread,
                       MatrixView<const float> out) const {
    return ForEachOwnHead(thread, [&](int64_t row, int64_t token, int64_t head,
                                      int64_t sequence) {
      std::copy_n(&out(row, head * value_size_), value_size_,
                  At<float>(*node_.result, 0, token, head, sequence));
    });
  }

  // Sequences that have a stream of the cache each are a page each.
  bool HasPages() const { return in_call_ > 1 && node_.listed_rows == nullptr; }

  HostCache CacheFrom(int64_t first) const {
    const auto rows_of = [&](const Node& tensor, int64_t size) {
      return KvRows{At<char>(tensor, 0, 0, 0, first % tensor.ne[3]),
                    KvTypeOf(tensor).value_or(KvType::kF16),
                    size,
                    static_cast<int64_t>(tensor.nb[1]),
                    static_cast<int64_t>(tensor.nb[2]),
                    HasPages() ? static_cast<int64_t>(tensor.nb[3]) : 0};
    };
    const Node& keys = *node_.keys;
    HostCache cache = {rows_of(keys, keys.ne[0]),
                       rows_of(*node_.values, value_size_), keys.ne[2],
                       keys.ne[1] * (HasPages() ? in_call_ : 1),
                       HasPages() ? keys.ne[1] : 1};
    cache.values.transposed = !node_.is_flash();
    return cache;
  }

  int64_t KeysOfSequence() const {
    return node_.listed_rows != nullptr ? node_.listed_rows->ne[0]
                                        : node_.keys->ne[1];
  }

  std::vector<KvSequence> SequencesFrom(int64_t first) const {
    const int64_t keys = KeysOfSequence();
    std::vector<KvSequence> sequences(in_call_, {tokens_, keys});
    for (int64_t i = 0; i < in_call_; ++i) {
      if (node_.listed_rows == nullptr) {
        sequences[i].first_row = i * keys;
      } else {
        sequences[i].pages = absl::MakeSpan(
            At<const int32_t>(*node_.listed_rows, 0, first + i), keys);
      }
    }
    return sequences;
  }

  template <typename T>
  AttentionMask MaskFrom(int64_t first) const {
    const Node& mask = *node_.mask;
    return {MatrixView<const T>(At<const T>(mask, 0, 0, 0, first % mask.ne[3]),
                                in_call_ * tokens_, KeysOfSequence(),
                                mask.nb[1] / sizeof(T)),
            mask.ne[2], static_cast<int64_t>(mask.nb[2] / sizeof(T))};
  }

  // All but the mask and its slopes.
  AttentionOptions Options() const {
    AttentionOptions options = {/*causal=*/false};
    options.scale = node_.scale;
    if (node_.soft_cap != 0) options.soft_cap = node_.soft_cap;
    if (node_.sinks != nullptr) {
      options.sinks =
          absl::MakeSpan(At<const float>(*node_.sinks, 0, 0), heads_);
    }
    // llama.cpp puts a token in whichever cell is free.
    if (node_.is_flash()) options.order = KeyOrder::kByContent;
    return options;
  }

  AttentionNode node_;
  std::vector<float> slopes_;
  int64_t tokens_;  // Of each sequence.
  int64_t heads_;   // Of the queries.
  int64_t sequences_;
  int64_t query_cols_;
  int64_t value_size_;
  int64_t in_call_;  // How many sequences.
};

bool FitsMask(const AttentionNode& node) {
  const Node& mask = *node.mask;
  const Node& keys = *node.keys;
  return (mask.type == Type::kF16 || mask.type == Type::kF32) &&
         HasPlainRows(mask) && mask.ne[1] >= node.queries->ne[1] &&
         mask.ne[0] >= (node.listed_rows != nullptr ? node.listed_rows->ne[0]
                                                    : keys.ne[1]);
}

// Whether the library takes its types, sizes and strides.
bool CanAttend(const AttentionNode& node) {
  const Node& q = *node.queries;
  const Node& k = *node.keys;
  const Node& v = *node.values;
  const int64_t streams = node.listed_rows != nullptr ? 1 : q.ne[3];
  return q.type == Type::kF32 && node.result->type == Type::kF32 &&
         v.is_plain && KvTypeOf(k).has_value() && KvTypeOf(v).has_value() &&
         HasPlainRows(q) && HasPlainRows(k) && HasPlainRows(v) &&
         k.ne[2] == v.ne[2] && k.ne[3] == streams && v.ne[3] == streams &&
         v.ne[node.is_flash() ? 1 : 0] == k.ne[1] &&
         (node.mask == nullptr || FitsMask(node)) && Calls(node).Check().ok();
}

MaybeStep AttentionStep(const AttentionNode& node) {
  if (!CanAttend(node)) return std::nullopt;
  auto slopes = Slopes(node.max_bias, node.queries->ne[2]);
  if (!slopes.ok()) Abort(*node.result, slopes.status().message());
  const Calls calls(node, *std::move(slopes));
  Step step = MakeStep(*node.result,
                       {node.queries, node.keys, node.values, node.mask,
                        node.sinks, node.listed_rows},
                       calls);
  step.work_bytes = [calls](int threads) { return calls.WorkBytes(threads); };
  step.demands.phases = calls.phases();
  // Its keys go in the order of the cache's cells. With no mask there is no
  // cache.
  if (!node.is_flash() && node.mask != nullptr) {
    step.caveat = "flash attention being off";
  }
  return step;
}

// Follows a SCALE that adds nothing, and returns its factor.
std::optional<float> FollowFactor(Cursor& cursor) {
  Cursor next = cursor;
  if (!next.Follow(Op::kScale) || Parameter(*next, 1) != 0) {
    return std::nullopt;
  }
  cursor = next;
  return Parameter(*next, 0);
}

}  // namespace

MaybeStep FlashAttentionStep(const Node& node) {
  return AttentionStep({&node, node.src[0], node.src[1], node.src[2],
                        node.src[3], node.src[4], node.src[5],
                        Parameter(node, 0), Parameter(node, 1),
                        Parameter(node, 2)});
}

// Without flash attention, llama.cpp has
//
//   MUL_MAT(values, SOFT_MAX(scores, mask, sinks))
//
// whose scores are MUL_MAT(keys, queries), or SCALE(tanh(SCALE(that))). Nothing
// else may run between them, since it could overwrite the operands of the
// first.
MaybeStep AttentionChainStep(Cursor& cursor) {
  const Node& product = *cursor;
  Cursor last = cursor;
  const std::optional<float> inner = FollowFactor(last);
  std::optional<float> outer;
  if (inner.has_value()) {
    if (last.Follow(Op::kTanh)) {
      outer = FollowFactor(last);
    }
    if (!outer.has_value()) return std::nullopt;
  }
  const Node& scores = *last;
  if (!last.Follow(Op::kSoftmax)) return std::nullopt;
  const Node& softmax = *last;
  const float soft_cap = Parameter(softmax, 0) * outer.value_or(0);
  if (softmax.src[0] != &scores || (inner.has_value() && soft_cap == 0) ||
      !last.Follow(Op::kMulMat) || last->src[1] != &softmax) {
    return std::nullopt;
  }
  MaybeStep step = AttentionStep(
      {&*last, product.src[1], product.src[0], last->src[0], softmax.src[1],
       softmax.src[2], nullptr,
       inner.has_value() ? soft_cap * *inner : Parameter(softmax, 0),
       Parameter(softmax, 1), soft_cap});
  if (step.has_value()) cursor = last;
  return step;
}

}  // namespace narrowmm::llama_cpp
