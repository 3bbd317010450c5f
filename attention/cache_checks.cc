#include "narrowmm/attention/cache_checks.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/formats.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {
namespace {

// Lets three products of a stride and a count be added.
constexpr int64_t kMostReach = int64_t{1} << 60;

// How many rows a head has, and their bytes.
struct HeadShape {
  HeadShape(const KvRows& of, const HostCache& cache)
      : rows(of.transposed ? of.head_size : cache.rows),
        row_bytes(
            HeadBytes(of.type, of.transposed ? cache.rows : of.head_size)) {}

  int64_t rows;
  int64_t row_bytes;
};

absl::Status CheckStride(const char* name, const char* which, int64_t stride,
                         int64_t count, int64_t alignment) {
  if (stride < 0 || stride > kMostReach / Most(count, 1)) {
    return Invalid(name, " cannot have a ", which, " stride of ", stride);
  }
  if (stride % alignment == 0) return absl::OkStatus();
  return Invalid(name, " have a ", which, " stride of ", stride,
                 " bytes, which is no multiple of ", alignment);
}

absl::StatusOr<KvRows> WithStrides(const char* name, KvRows rows,
                                   const HostCache& cache) {
  const int64_t alignment = AlignmentOf(rows.type);
  if (rows.data == nullptr && cache.rows > 0) {
    return Invalid(name, " have null data");
  }
  if (reinterpret_cast<uintptr_t>(rows.data) % alignment != 0) {
    return Invalid(name, " are not aligned to ", alignment, " bytes");
  }
  const HeadShape head(rows, cache);
  // The inner stride comes first, since the outer one may follow from it.
  const auto settle = [&](const char* which, int64_t& stride, int64_t count,
                          int64_t least) -> absl::Status {
    if (stride == 0) stride = least;
    if (count > 1 && stride > 0 && stride < head.row_bytes) {
      return Invalid(name, " have a ", which, " stride of ", stride,
                     " bytes, less than the ", head.row_bytes,
                     " of a head's row");
    }
    return CheckStride(name, which, stride, count, alignment);
  };
  if (rows.transposed) {
    NARROWMM_RETURN_IF_ERROR(
        settle("row", rows.row_stride, head.rows, head.row_bytes));
    NARROWMM_RETURN_IF_ERROR(settle("head", rows.head_stride, cache.heads,
                                    head.rows * rows.row_stride));
  } else {
    NARROWMM_RETURN_IF_ERROR(
        settle("head", rows.head_stride, cache.heads, head.row_bytes));
    NARROWMM_RETURN_IF_ERROR(settle("row", rows.row_stride, head.rows,
                                    cache.heads * rows.head_stride));
  }
  NARROWMM_RETURN_IF_ERROR(settle("page", rows.page_stride,
                                  CeilDiv(cache.rows, cache.page_size), 0));
  return rows;
}

absl::Status CheckTransposed(const HostCache& cache,
                             absl::Span<const KvSequence> sequences,
                             KeyOrder order) {
  if (cache.keys.transposed) return Invalid("the keys cannot be transposed");
  if (!cache.values.transposed) return absl::OkStatus();
  if (IsQuantized(cache.values.type)) {
    return Invalid("transposed values cannot be quantized");
  }
  if (order != KeyOrder::kAsListed) {
    return Invalid("transposed values cannot be ordered by content");
  }
  if (cache.values.page_stride != 0 ||
      std::any_of(sequences.begin(), sequences.end(),
                  [](const KvSequence& s) { return !s.pages.empty(); })) {
    return Invalid("transposed values cannot be in pages");
  }
  return absl::OkStatus();
}

absl::Status CheckRows(size_t index, const KvSequence& sequence,
                       const HostCache& cache) {
  if (sequence.pages.empty()) {
    if (sequence.first_row >= 0 &&
        sequence.first_row <= cache.rows - sequence.keys) {
      return absl::OkStatus();
    }
    return Invalid("sequence ", index, " has ", sequence.keys,
                   " keys from row ", sequence.first_row,
                   " on, but the cache has ", cache.rows, " rows");
  }
  if (sequence.first_row != 0) {
    return Invalid("sequence ", index, " has both pages and a first row");
  }
  NARROWMM_RETURN_IF_ERROR(CheckMatrix({"the pages", sequence.pages}));
  const int64_t needed = CeilDiv(sequence.keys, cache.page_size);
  if (static_cast<int64_t>(sequence.pages.size()) < needed) {
    return Invalid("sequence ", index, " lists ", sequence.pages.size(),
                   " pages of ", cache.page_size, " rows for ", sequence.keys,
                   " keys");
  }
  // Every thread of a host checks each list, so this loop has to vectorize. It
  // takes kNoPage to 0, and any other negative page past the limit.
  static_assert(kNoPage == -1);
  const auto whole_pages = static_cast<uint32_t>(cache.rows / cache.page_size);
  const auto is_outside = [=](int32_t page) {
    return static_cast<uint32_t>(page) + 1 > whole_pages;
  };
  const absl::Span<const int32_t> pages = sequence.pages.first(needed);
  int any = 0;
  for (const int32_t page : pages) any |= is_outside(page) ? 1 : 0;
  if (any == 0) return absl::OkStatus();
  const auto* const page = std::find_if(pages.begin(), pages.end(), is_outside);
  const char* const unit = cache.page_size == 1 ? "row" : "page";
  return Invalid("sequence ", index, " lists ", unit, " ", *page, " at index ",
                 page - pages.begin(), ", but the cache has ", whole_pages, " ",
                 unit, "s");
}

}  // namespace

absl::Status CheckCacheRange(const char* name, int64_t value, int64_t min,
                             int64_t max) {
  if (value >= min && value <= max) return absl::OkStatus();
  return Invalid("the cache's ", name, " cannot be ", value, ": it is from ",
                 min, " to ", max);
}

absl::Status CheckBlocks(const char* name, KvType type, int64_t size) {
  if (type < KvType::kF16 || type > KvType::kQ4) {
    return Invalid("a cache has no type ", static_cast<int>(type));
  }
  if (!IsQuantized(type) || size % kKvBlock == 0) return absl::OkStatus();
  return Invalid("the cache's ", name, " of ", size,
                 " is no whole number of blocks of ", kKvBlock);
}

absl::Status CheckHead(const char* name, KvType type, int64_t size) {
  NARROWMM_RETURN_IF_ERROR(CheckCacheRange(name, size, 1, kMaxHeadSize));
  return CheckBlocks(name, type, size);
}

absl::Status CheckCacheSizes(const HostCache& cache,
                             absl::Span<const KvSequence> sequences) {
  NARROWMM_RETURN_IF_ERROR(
      CheckCacheRange("head count", cache.heads, 1, kMostCacheHeads));
  NARROWMM_RETURN_IF_ERROR(
      CheckHead("key size", cache.keys.type, cache.keys.head_size));
  NARROWMM_RETURN_IF_ERROR(
      CheckHead("value size", cache.values.type, cache.values.head_size));
  for (size_t i = 0; i < sequences.size(); ++i) {
    const KvSequence& sequence = sequences[i];
    if (sequence.queries < 0 || sequence.queries > INT32_MAX ||
        sequence.keys < 0 || sequence.keys > kMostCacheRows) {
      return Invalid("sequence ", i, " cannot have ", sequence.queries,
                     " queries and ", sequence.keys, " keys");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<HostCache> CheckHostCache(const HostCache& cache,
                                         absl::Span<const KvSequence> sequences,
                                         KeyOrder order) {
  NARROWMM_RETURN_IF_ERROR(CheckCacheSizes(cache, sequences));
  NARROWMM_RETURN_IF_ERROR(
      CheckCacheRange("row count", cache.rows, 0, kMostCacheRows));
  NARROWMM_RETURN_IF_ERROR(
      CheckCacheRange("page size", cache.page_size, 1, kMostCacheRows));
  NARROWMM_RETURN_IF_ERROR(CheckTransposed(cache, sequences, order));
  for (size_t i = 0; i < sequences.size(); ++i) {
    NARROWMM_RETURN_IF_ERROR(CheckRows(i, sequences[i], cache));
  }
  HostCache whole = cache;
  NARROWMM_ASSIGN_OR_RETURN(whole.keys,
                            WithStrides("the keys", cache.keys, cache));
  NARROWMM_ASSIGN_OR_RETURN(whole.values,
                            WithStrides("the values", cache.values, cache));
  return whole;
}

Operand MemoryOf(const char* name, const KvRows& rows, const HostCache& cache) {
  const auto* const data = static_cast<const std::byte*>(rows.data);
  const auto memory = [&](int64_t count, int64_t bytes, int64_t stride) {
    return Operand(name, MatrixView<const std::byte>(
                             data, cache.rows == 0 ? 0 : count, bytes, stride));
  };
  const HeadShape head(rows, cache);
  const int64_t of_heads =
      (cache.heads - 1) * rows.head_stride + head.row_bytes;
  // Other things may lie between such rows, as in a fused projection's output.
  if (rows.page_stride == 0 && of_heads <= rows.row_stride) {
    return memory(head.rows, of_heads, rows.row_stride);
  }
  const int64_t last = head.rows - 1;
  const int64_t bytes =
      of_heads + (rows.page_stride == 0
                      ? last * rows.row_stride
                      : last / cache.page_size * rows.page_stride +
                            last % cache.page_size * rows.row_stride);
  return memory(1, bytes, bytes);
}

}  // namespace narrowmm::internal
