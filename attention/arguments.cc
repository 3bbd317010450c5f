#include "narrowmm/attention/arguments.h"

#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <variant>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/in_place.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {
namespace {

constexpr int64_t kMostQueryHeads = 1 << 20;

// Memory that the call reads while it writes `out` and its scratch.
absl::Status CheckInput(const Call& call, const Operand& out,
                        const Operand& input) {
  NARROWMM_RETURN_IF_ERROR(CheckDisjoint(out, {input}));
  return call.CheckScratch({input});
}

absl::Status CheckOut(const Operand& out, const Operand& queries,
                      int64_t cols) {
  if (cols == queries.cols) return CheckInPlace(out, queries);
  NARROWMM_RETURN_IF_ERROR(CheckShape(out, queries.rows, cols));
  return CheckOperands(out, {queries});
}

absl::Status CheckScores(const AttentionOptions& options, int64_t query_heads) {
  const float scale = options.scale.value_or(1);
  if (!std::isfinite(scale)) return Invalid("the scale is ", scale);
  const float cap = options.soft_cap.value_or(1);
  if (!(cap >= FLT_MIN && cap <= FLT_MAX)) {
    return Invalid("the soft cap is ", cap,
                   ", but must be positive and finite");
  }
  if (options.order != KeyOrder::kAsListed &&
      options.order != KeyOrder::kByContent) {
    return Invalid("there is no order ", static_cast<int>(options.order));
  }
  NARROWMM_RETURN_IF_ERROR(
      CheckOptional({"sinks", options.sinks}, query_heads, "heads"));
  NARROWMM_RETURN_IF_ERROR(
      CheckOptional({"slopes", options.slopes}, query_heads, "heads"));
  for (const float slope : options.slopes) {
    if (!options.mask.has_value()) {
      return Invalid("there are slopes, but no mask");
    }
    if (!std::isfinite(slope)) return Invalid("slopes has ", slope);
  }
  return absl::OkStatus();
}

absl::Status CheckPositions(const AttentionOptions& options,
                            absl::Span<const KvSequence> sequences,
                            int64_t queries) {
  const int64_t window = options.window.value_or(1);
  if (window < 1) return Invalid("a window of ", window, " shows no key");
  const int64_t position = options.first_position.value_or(0);
  if (position < 0 || position > kMaxDimension) {
    return Invalid("a first position of ", position, " is out of range");
  }
  const bool has_one_length = options.lengths.size() == 1;
  if (!has_one_length) {
    NARROWMM_RETURN_IF_ERROR(
        CheckOptional({"lengths", options.lengths}, queries, "queries"));
  }
  const bool are_last = !options.first_position.has_value() &&
                        (options.causal || options.window.has_value());
  absl::Span<const int64_t> rest = options.lengths;
  for (const KvSequence& sequence : sequences) {
    if (are_last && sequence.queries > sequence.keys) {
      return Invalid("there are ", sequence.queries,
                     " queries, but their sequence has ", sequence.keys,
                     " tokens in the cache; append theirs first");
    }
    const auto own = has_one_length ? rest : rest.subspan(0, sequence.queries);
    if (!has_one_length) rest.remove_prefix(own.size());
    for (const int64_t length : own) {
      if (length < 0 || length > sequence.keys) {
        return Invalid("lengths has ", length, ", but the sequence has ",
                       sequence.keys, " tokens");
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<MaskRows> CheckMask(const Call& call, const AttentionMask& mask,
                                   const Operand& out, int64_t query_heads,
                                   int64_t keys) {
  constexpr KvType kTypes[] = {KvType::kF32, KvType::kF16, KvType::kBf16};
  const auto [first, data] = std::visit(
      [](auto view) {
        return std::pair(Operand("the mask", view),
                         reinterpret_cast<const std::byte*>(view.data()));
      },
      mask.biases);
  NARROWMM_RETURN_IF_ERROR(CheckShape(first, out.rows, keys));
  if (mask.heads < 1 || query_heads % mask.heads != 0) {
    return Invalid("the mask has ", mask.heads,
                   " heads, which do not divide the queries' ", query_heads);
  }
  const int64_t elements =
      mask.head_stride != 0 ? mask.head_stride : first.rows * first.stride;
  if (elements < 0 || elements > (int64_t{1} << 56) / mask.heads) {
    return Invalid("the mask's head stride cannot be ", elements);
  }
  const int64_t head_stride = elements * first.element_bytes;
  Operand matrix = first;
  for (int64_t h = 0; h < mask.heads; ++h, matrix.address += head_stride) {
    NARROWMM_RETURN_IF_ERROR(CheckInput(call, out, matrix));
  }
  return MaskRows{data, kTypes[mask.biases.index()],
                  first.stride * first.element_bytes, mask.heads, head_stride};
}

}  // namespace

absl::Status CheckQueryHeads(int64_t query_heads, int64_t cache_heads) {
  if (query_heads >= 1 && query_heads <= kMostQueryHeads &&
      query_heads % cache_heads == 0) {
    return absl::OkStatus();
  }
  return Invalid("the queries have ", query_heads,
                 " heads, but must have a multiple of the cache's ",
                 cache_heads, ", up to ", kMostQueryHeads);
}

absl::StatusOr<AttentionArguments> CheckArguments(
    const Call& call, MatrixView<const float> queries, const HeadSizes& sizes,
    absl::Span<const KvSequence> sequences, absl::Span<const Operand> stored,
    MatrixView<float> out, const AttentionOptions& options) {
  const Operand in("queries", queries);
  const Operand result("out", out);
  NARROWMM_RETURN_IF_ERROR(CheckMatrix(in));
  if (queries.cols() % sizes.keys != 0) {
    return Invalid("queries has ", queries.cols(),
                   " columns, which are not whole heads of ", sizes.keys);
  }
  const int64_t query_heads = queries.cols() / sizes.keys;
  NARROWMM_RETURN_IF_ERROR(CheckQueryHeads(query_heads, sizes.heads));
  NARROWMM_RETURN_IF_ERROR(CheckOut(result, in, query_heads * sizes.values));
  const Operand lengths("lengths", options.lengths);
  const Operand sinks("sinks", options.sinks);
  const Operand slopes("slopes", options.slopes);
  NARROWMM_RETURN_IF_ERROR(CheckOperands(result, {lengths, sinks, slopes}));
  NARROWMM_RETURN_IF_ERROR(
      call.CheckScratch({in, result, lengths, sinks, slopes}));
  for (const Operand& memory : stored) {
    NARROWMM_RETURN_IF_ERROR(CheckInput(call, result, memory));
  }

  int64_t tokens = 0;
  int64_t longest = 0;
  for (const KvSequence& sequence : sequences) {
    NARROWMM_RETURN_IF_ERROR(
        CheckInput(call, result, {"the pages", sequence.pages}));
    tokens += sequence.queries;
    longest = Most(longest, sequence.keys);
  }
  if (tokens != queries.rows()) {
    return Invalid("the sequences have ", tokens, " queries, but queries has ",
                   queries.rows(), " rows");
  }
  NARROWMM_RETURN_IF_ERROR(CheckScores(options, query_heads));
  NARROWMM_RETURN_IF_ERROR(CheckPositions(options, sequences, tokens));
  MaskRows mask;
  if (options.mask.has_value()) {
    NARROWMM_ASSIGN_OR_RETURN(
        mask, CheckMask(call, *options.mask, result, query_heads, longest));
  }
  const float scale =
      options.scale.value_or(static_cast<float>(1 / std::sqrt(sizes.keys)));
  return AttentionArguments{
      queries, out, options, sizes, query_heads / sizes.heads, scale, mask};
}

}  // namespace narrowmm::internal
