#include "narrowmm/llama_cpp/attention.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "narrowmm/attention/attention.h"
#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/sizes.h"
#include "narrowmm/llama_cpp/tensors.h"
#include "narrowmm/llama_cpp/threads.h"

namespace narrowmm::llama_cpp {
namespace {

std::optional<KvType> KvTypeOf(const ggml_tensor& tensor) {
  switch (tensor.type) {
    case GGML_TYPE_F16:
      return KvType::kF16;
    case GGML_TYPE_BF16:
      return KvType::kBf16;
    case GGML_TYPE_F32:
      return KvType::kF32;
    case GGML_TYPE_Q8_0:
      return KvType::kQ8;
    case GGML_TYPE_Q4_0:
      return KvType::kQ4;
    default:
      return std::nullopt;
  }
}

// The library would take a stride of 0 for its default.
bool HasPlainRows(const ggml_tensor& tensor) {
  return tensor.nb[0] == GetHost().type_size(tensor.type) &&
         std::count(tensor.nb, tensor.nb + GGML_MAX_DIMS, 0) == 0;
}

// Those of ALiBi's paper, in which heads past a power of two take the odd steps
// of a series that is twice as fine.
std::vector<float> Slopes(float max_bias, int64_t heads) {
  std::vector<float> slopes(max_bias > 0 ? heads : 0);
  int64_t coarse = 1;
  while (2 * coarse <= heads) coarse *= 2;
  for (int64_t h = 0; h < static_cast<int64_t>(slopes.size()); ++h) {
    const int64_t halves = h < coarse ? 2 * (h + 1) : 2 * (h - coarse) + 1;
    slopes[h] =
        static_cast<float>(std::exp2(-max_bias * static_cast<double>(halves) /
                                     static_cast<double>(2 * coarse)));
  }
  return slopes;
}

// A node as one call of Attend, or as one for each of its sequences.
class Calls {
 public:
  explicit Calls(const AttentionNode& node)
      : node_(node),
        tokens_(node.queries->ne[1]),
        heads_(node.queries->ne[2]),
        sequences_(node.queries->ne[3]),
        query_cols_(heads_ * node.keys->ne[0]),
        value_size_(node.result->ne[0]),
        in_call_(GoTogether() ? sequences_ : 1) {}

  // A call with no queries.
  absl::Status Check() const {
    return Attend({nullptr, 0, query_cols_}, CacheFrom(0), {},
                  {nullptr, 0, heads_ * value_size_}, Options(), nullptr);
  }

  absl::StatusOr<size_t> WorkBytes(int threads) const {
    const Context context = ContextForSizing(threads);
    NARROWMM_ASSIGN_OR_RETURN(
        const size_t scratch,
        AttentionScratchBytes(heads_, CacheFrom(0), SequencesFrom(0),
                              &context));
    return QueryBytes() + OutBytes() + scratch;
  }

  // The work buffer has any copy of the queries, then any of the result, and
  // then the scratch.
  absl::Status Compute(const ggml_compute_params& params) const {
    auto* const work = static_cast<char*>(params.wdata);
    const std::optional<MatrixView<const float>> in_place = AllQueries();
    const MatrixView<const float> queries =
        in_place.has_value() ? *in_place : CopyQueries(params, work);
    const MatrixView<float> out(
        static_cast<float*>(node_.is_flash() ? node_.result->data
                                             : work + QueryBytes()),
        sequences_ * tokens_, heads_ * value_size_);
    const std::vector<float> slopes = Slopes(node_.max_bias, heads_);
    AttentionOptions options = Options();
    Context context = ContextOf(params, QueryBytes() + OutBytes());
    for (int64_t first = 0; first < sequences_; first += in_call_) {
      if (first > 0) Barrier(params);
      if (node_.mask != nullptr) {
        options.mask = node_.mask->type == GGML_TYPE_F16
                           ? MaskFrom<Float16>(first)
                           : MaskFrom<float>(first);
        options.slopes = slopes;
      }
      const std::vector<KvSequence> sequences = SequencesFrom(first);
      NARROWMM_RETURN_IF_ERROR(RunPhases(params, context, [&] {
        return Attend(queries.Rows(first * tokens_, in_call_ * tokens_),
                      CacheFrom(first), sequences,
                      out.Rows(first * tokens_, in_call_ * tokens_), options,
                      &context);
      }));
    }
    if (!node_.is_flash()) CopyOut(params, out);
    return absl::OkStatus();
  }

 private:
  // One call takes one mask, whose rows are evenly spaced.
  bool GoTogether() const {
    const ggml_tensor* const mask = node_.mask;
    return node_.is_flash() &&
           (mask == nullptr || (mask->ne[3] == sequences_ &&
                                mask->nb[3] == tokens_ * mask->nb[1]));
  }

  // As a row for each token, if they lie that way.
  std::optional<MatrixView<const float>> AllQueries() const {
    const ggml_tensor& q = *node_.queries;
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
  void ForEachOwnHead(const ggml_compute_params& params,
                      const Body& body) const {
    const int64_t all = sequences_ * tokens_ * heads_;
    for (int64_t i = all * params.ith / params.nth;
         i < all * (params.ith + 1) / params.nth; ++i) {
      const int64_t row = i / heads_;
      body(row, row % tokens_, i % heads_, row / tokens_);
    }
  }

  MatrixView<const float> CopyQueries(const ggml_compute_params& params,
                                      void* to) const {
    const MatrixView<float> copy(static_cast<float*>(to), sequences_ * tokens_,
                                 query_cols_);
    const int64_t size = node_.queries->ne[0];
    ForEachOwnHead(params, [&](int64_t row, int64_t token, int64_t head,
                               int64_t sequence) {
      std::copy_n(At<const float>(*node_.queries, 0, token, head, sequence),
                  size, &copy(row, head * size));
    });
    Barrier(params);
    return copy;
  }

  // The result may be where the operands of the nodes before it were, so it is
  // written only once all threads have read those.
  void CopyOut(const ggml_compute_params& params,
               MatrixView<const float> out) const {
    Barrier(params);
    ForEachOwnHead(params, [&](int64_t row, int64_t token, int64_t head,
                               int64_t sequence) {
      std::copy_n(&out(row, head * value_size_), value_size_,
                  At<float>(*node_.result, 0, token, head, sequence));
    });
  }

  // Sequences that have a stream of the cache each are a page each.
  bool HasPages() const { return in_call_ > 1 && node_.listed_rows == nullptr; }

  HostCache CacheFrom(int64_t first) const {
    const auto rows_of = [&](const ggml_tensor& tensor, int64_t size) {
      return KvRows{At<char>(tensor, 0, 0, 0, first % tensor.ne[3]),
                    KvTypeOf(tensor).value_or(KvType::kF16),
                    size,
                    static_cast<int64_t>(tensor.nb[1]),
                    static_cast<int64_t>(tensor.nb[2]),
                    HasPages() ? static_cast<int64_t>(tensor.nb[3]) : 0};
    };
    const ggml_tensor& keys = *node_.keys;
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
    const ggml_tensor& mask = *node_.mask;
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

  const AttentionNode& node_;
  int64_t tokens_;  // Of each sequence.
  int64_t heads_;   // Of the queries.
  int64_t sequences_;
  int64_t query_cols_;
  int64_t value_size_;
  int64_t in_call_;  // How many sequences.
};

bool FitsMask(const AttentionNode& node) {
  const ggml_tensor& mask = *node.mask;
  const ggml_tensor& keys = *node.keys;
  return (mask.type == GGML_TYPE_F16 || mask.type == GGML_TYPE_F32) &&
         HasPlainRows(mask) && mask.ne[1] >= node.queries->ne[1] &&
         mask.ne[0] >= (node.listed_rows != nullptr ? node.listed_rows->ne[0]
                                                    : keys.ne[1]);
}

}  // namespace

bool CanCompute(const AttentionNode& node) {
  const ggml_tensor& q = *node.queries;
  const ggml_tensor& k = *node.keys;
  const ggml_tensor& v = *node.values;
  const int64_t streams = node.listed_rows != nullptr ? 1 : q.ne[3];
  return q.type == GGML_TYPE_F32 && node.result->type == GGML_TYPE_F32 &&
         GetHost().nbytes(node.result) > 0 && KvTypeOf(k).has_value() &&
         KvTypeOf(v).has_value() && HasPlainRows(q) && HasPlainRows(k) &&
         HasPlainRows(v) && k.ne[2] == v.ne[2] && k.ne[3] == streams &&
         v.ne[3] == streams && v.ne[node.is_flash() ? 1 : 0] == k.ne[1] &&
         (node.mask == nullptr || FitsMask(node)) && Calls(node).Check().ok();
}

absl::StatusOr<size_t> WorkBytes(const AttentionNode& node, int threads) {
  return Calls(node).WorkBytes(threads);
}

absl::Status Compute(const ggml_compute_params& params,
                     const AttentionNode& node) {
  return Calls(node).Compute(params);
}

}  // namespace narrowmm::llama_cpp
