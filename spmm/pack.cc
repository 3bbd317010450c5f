// Making SparseWeights. Each source is brought into rows and then arranged.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <type_traits>
#include <utility>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/float_mode.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/spmm/check_csr.h"
#include "narrowmm/spmm/spmm.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::Buffer;
using internal::Entry;
using internal::SparseArrays;
using internal::SparseStorage;
using internal::ValueFormat;

absl::Status CheckSize(int64_t rows, int64_t cols) {
  if (std::min(rows, cols) >= 0 &&
      std::max(rows, cols) <= internal::kMaxSparseDimension) {
    return absl::OkStatus();
  }
  return Invalid("a sparse matrix cannot be ", rows, "x", cols,
                 ": each size must be from 0 to 2^32");
}

// for_each(visit) calls visit(row, col, value) for each entry, and is run
// twice: to count the entries of each row, and to place them.
template <typename ForEach>
absl::StatusOr<SparseWeights> Gather(int64_t rows, int64_t cols,
                                     ForEach for_each,
                                     const ValueFormat& format = {}) {
  NARROWMM_RETURN_IF_ERROR(CheckSize(rows, cols));
  NARROWMM_ASSIGN_OR_RETURN(const Buffer memory,
                            Buffer::Allocate((rows + 2) * sizeof(int64_t)));
  // Counted two places up, so that placing a row's entries advances the start
  // of the row into the start of the next.
  auto* const offsets = memory.As<int64_t>();
  std::fill_n(offsets, rows + 2, 0);
  for_each([&](int64_t row, int64_t /*col*/, float /*value*/) {
    ++offsets[row + 2];
  });
  std::partial_sum(offsets, offsets + rows + 2, offsets);
  NARROWMM_ASSIGN_OR_RETURN(
      const Buffer entries,
      Buffer::Allocate(offsets[rows + 1] * sizeof(Entry)));
  for_each(
      [&, to = entries.As<Entry>()](int64_t row, int64_t col, float value) {
        to[offsets[row + 1]++] = {static_cast<uint32_t>(col), value};
      });
  return Access::Wrap<SparseWeights>(
      SparseStorage::Arrange(rows, cols, offsets, entries.As<Entry>(), format));
}

template <typename Value>
float Widened(Value value) {
  if constexpr (std::is_arithmetic_v<Value>) {
    return value;
  } else {
    return ToFloat(value);
  }
}

template <typename Index, typename Value>
absl::StatusOr<SparseWeights> GatherCsr(
    const CsrView<Index, Value>& csr, absl::Span<const float> row_scales = {}) {
  NARROWMM_RETURN_IF_ERROR(internal::CheckCsr(csr));
  return Gather(csr.rows, csr.cols,
                [&](auto visit) {
                  for (int64_t row = 0; row < csr.rows; ++row) {
                    for (Index i = csr.offsets[row], end = csr.offsets[row + 1];
                         i < end; ++i) {
                      visit(row, csr.columns[i], Widened(csr.values[i]));
                    }
                  }
                },
                {internal::kElementTypeOf<Value>, row_scales});
}

// Calls visit(row, col, value) for each entry, and for a row's in their order.
template <typename Visit>
void ForEachEntry(const SparseArrays& a, Visit visit) {
  for (int64_t block = 0, i = 0; block < a.block_count; ++block) {
    for (int64_t p = a.blocks[block].piece; p < a.blocks[block + 1].piece;
         ++p) {
      const int64_t row = a.blocks[block].row + internal::RowOf(a.pieces[p]);
      const float* const scales = a.narrow.row_scales;
      for (const int64_t end = i + internal::LengthOf(a.pieces[p]); i < end;
           ++i) {
        const auto [col, value] = EntryAt(a, i);
        visit(row, col, scales != nullptr ? scales[row] * value : value);
      }
    }
  }
}

absl::Status CheckFits(const SparseArrays& a, ElementType type) {
  absl::Status status;
  ForEachEntry(a, [&](int64_t row, int64_t col, float value) {
    const float rounded = type == ElementType::kFp16 ? ToFloat(ToFloat16(value))
                          : type == ElementType::kBf16
                              ? ToFloat(ToBFloat16(value))
                              : value;
    if (status.ok() && !std::isfinite(rounded) &&
        (std::isfinite(value) || type == ElementType::kInt8)) {
      status = Invalid("the value at row ", row, ", column ", col, " is ",
                       value, ", which the new type cannot hold");
    }
  });
  return status;
}

absl::StatusOr<SparseWeights> Quantized(const SparseArrays& a) {
  NARROWMM_ASSIGN_OR_RETURN(const Buffer memory,
                            Buffer::Allocate(a.rows * sizeof(float)));
  const absl::Span<float> scales(memory.As<float>(), a.rows);
  std::fill(scales.begin(), scales.end(), 0.0f);
  ForEachEntry(a, [&](int64_t row, int64_t /*col*/, float value) {
    scales[row] = std::max(scales[row], std::abs(value) / 127);
  });
  const auto for_each_code = [&](auto visit) {
    ForEachEntry(a, [&](int64_t row, int64_t col, float value) {
      // A subnormal scale may be rounded far down.
      visit(row, col,
            scales[row] == 0
                ? 0
                : std::clamp(std::rint(value / scales[row]), -127.0f, 127.0f));
    });
  };
  return Gather(a.rows, a.cols, for_each_code, {ElementType::kInt8, scales});
}

}  // namespace

absl::StatusOr<SparseWeights> SparseWeights::FromCsr(
    const CsrView<int32_t>& csr) {
  return GatherCsr(csr);
}

absl::StatusOr<SparseWeights> SparseWeights::FromCsr(
    const CsrView<int64_t>& csr) {
  return GatherCsr(csr);
}

template <typename Index, typename Value>
absl::StatusOr<SparseWeights> SparseWeights::FromNarrowCsr(
    const CsrView<Index, Value>& csr, absl::Span<const float> row_scales) {
  const auto count = static_cast<int64_t>(row_scales.size());
  if (sizeof(Value) != 1 && count != 0) {
    return Invalid("only int8 values take scales");
  }
  if (sizeof(Value) == 1 && count != 1 && count != csr.rows) {
    return Invalid("there are ", count, " scales for ", csr.rows,
                   " rows of int8, which need one or one each");
  }
  const internal::FloatMode mode;
  return GatherCsr(csr, row_scales);
}

#define NARROWMM_INSTANTIATE(Value)                                    \
  template absl::StatusOr<SparseWeights> SparseWeights::FromNarrowCsr( \
      const CsrView<int32_t, Value>&, absl::Span<const float>);        \
  template absl::StatusOr<SparseWeights> SparseWeights::FromNarrowCsr( \
      const CsrView<int64_t, Value>&, absl::Span<const float>)

NARROWMM_INSTANTIATE(Float16);
NARROWMM_INSTANTIATE(BFloat16);
NARROWMM_INSTANTIATE(int8_t);

absl::StatusOr<SparseWeights> SparseWeights::As(ElementType type) const {
  if (type > ElementType::kInt8) {
    return Invalid("sparse values can be only f32, fp16, bf16 or int8");
  }
  const internal::FloatMode mode;
  const SparseArrays a = packed_.arrays();
  NARROWMM_RETURN_IF_ERROR(CheckFits(a, type));
  if (type == ElementType::kInt8) return Quantized(a);
  return Gather(a.rows, a.cols, [&](auto visit) { ForEachEntry(a, visit); },
                {type});
}

absl::StatusOr<SparseWeights> SparseWeights::View(absl::string_view bytes) {
  return Access::Wrap<SparseWeights>(SparseStorage::View(bytes));
}

absl::StatusOr<SparseWeights> SparseWeights::FromTriples(
    int64_t rows, int64_t cols, absl::Span<const Triple> triples) {
  for (size_t i = 0; i < triples.size(); ++i) {
    const Triple& triple = triples[i];
    if (triple.row < 0 || triple.row >= rows || triple.col < 0 ||
        triple.col >= cols) {
      return Invalid("triples[", i, "] is at row ", triple.row, ", column ",
                     triple.col, ", outside the ", rows, "x", cols, " matrix");
    }
  }
  return Gather(rows, cols, [&](auto visit) {
    for (const Triple& triple : triples) {
      visit(triple.row, triple.col, triple.value);
    }
  });
}

absl::StatusOr<SparseWeights> SparseWeights::FromDense(
    MatrixView<const float> dense) {
  const internal::FloatMode mode;  // Or a subnormal might count as zero.
  NARROWMM_RETURN_IF_ERROR(internal::CheckMatrix({"dense", dense}));
  return Gather(dense.rows(), dense.cols(), [&](auto visit) {
    for (int64_t row = 0; row < dense.rows(); ++row) {
      for (int64_t col = 0; col < dense.cols(); ++col) {
        if (dense(row, col) != 0) visit(row, col, dense(row, col));
      }
    }
  });
}

}  // namespace narrowmm
