#include "narrowmm/attention/kv_cache.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "narrowmm/attention/cache_checks.h"
#include "narrowmm/attention/kv_layout.h"
#include "narrowmm/attention/splits/kernel.h"
#include "narrowmm/attention/store_kernel.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {
namespace {

using internal::AttentionKernels;
using internal::CacheLayout;
using internal::CeilDiv;
using internal::CheckCacheRange;
using internal::Intersection;
using internal::IsInSplits;
using internal::kLineHalves;
using internal::kSplitKeys;
using internal::KvStoreKernels;
using internal::Range;

size_t BytesOf(const KvShape& shape, int64_t tokens) {
  if (!IsInSplits(shape)) {
    return tokens * internal::RowsOf(shape, nullptr, 0).keys.row_stride;
  }
  return CeilDiv(tokens, kSplitKeys) *
         CacheLayout(shape.heads, shape.head_size).split_stride *
         sizeof(Float16);
}

absl::Status CheckFits(const char* name, KvType type,
                       MatrixView<const float> values,
                       const KvStoreKernels& kernels) {
  for (int64_t r = 0; r < values.rows(); ++r) {
    if (!kernels.overflows(type, values.row(r), values.cols())) continue;
    int64_t c = 0;
    while (!kernels.overflows(type, &values(r, c), 1)) ++c;
    return Invalid("the ", name, " at row ", r, ", column ", c, " is ",
                   values(r, c), ", too large for the cache's ",
                   type == KvType::kF16    ? "fp16"
                   : type == KvType::kBf16 ? "bf16"
                                           : "Q8_0");
  }
  return absl::OkStatus();
}

void StoreRows(internal::Call& call, const KvStoreKernels& kernels, KvType type,
               MatrixView<const float> keys, MatrixView<const float> values,
               std::byte* to) {
  const int64_t key_bytes = internal::HeadBytes(type, keys.cols());
  const int64_t stride = key_bytes + internal::HeadBytes(type, values.cols());
  call.Run(call.Workers(static_cast<double>(keys.rows() * stride)), keys.rows(),
           [&](int /*worker*/, int64_t r) {
             std::byte* const row = to + r * stride;
             kernels.store(type, keys.row(r), keys.cols(), row);
             kernels.store(type, values.row(r), values.cols(), row + key_bytes);
           });
}

Float16* SplitAt(std::byte* cache, const CacheLayout& layout, int64_t split,
                 int64_t head) {
  return reinterpret_cast<Float16*>(cache) + split * layout.split_stride +
         head * layout.head_stride;
}

// Sets some lanes of some lines to zero. Where they are that already it writes
// nothing, so that threads may view the same bytes.
void Erase(Float16* panel, Range lines, Range lanes) {
  if (Size(lines) <= 0 || Size(lanes) <= 0) return;
  const bool is_whole = Size(lanes) == kLineHalves;
  const int64_t run = is_whole ? Size(lines) * kLineHalves : Size(lanes);
  for (int64_t i = 0; i < (is_whole ? 1 : Size(lines)); ++i) {
    Float16* const first =
        panel + (lines.begin + i) * kLineHalves + lanes.begin;
    uint16_t bits = 0;
    for (int64_t j = 0; j < run; ++j) bits |= first[j].bits;
    if (bits != 0) std::memset(first, 0, run * sizeof(Float16));
  }
}

// Erases some elements of some tokens' keys and values, in every head of a
// split.
void Erase(std::byte* cache, const CacheLayout& layout, int64_t split,
           Range tokens, Range elements) {
  const auto lanes = [](Range range, int64_t first) {
    return Intersection({range.begin - first, range.end - first},
                        {0, kLineHalves});
  };
  for (int64_t head = 0; head < layout.heads; ++head) {
    Float16* const keys = SplitAt(cache, layout, split, head);
    for (int64_t i = 0; i < kSplitKeys; i += kLineHalves) {
      Erase(keys + i * layout.padded_size, elements, lanes(tokens, i));
    }
    for (int64_t i = 0; i < layout.padded_size; i += kLineHalves) {
      Erase(keys + layout.values_at + i * kSplitKeys, tokens,
            lanes(elements, i));
    }
  }
}

}  // namespace

absl::StatusOr<size_t> KvCache::BytesFor(const KvShape& shape) {
  NARROWMM_RETURN_IF_ERROR(
      CheckCacheRange("head count", shape.heads, 1, internal::kMostCacheHeads));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckHead("head size", shape.type, shape.head_size));
  NARROWMM_RETURN_IF_ERROR(internal::CheckHead("value size", shape.type,
                                               internal::ValueSize(shape)));
  NARROWMM_RETURN_IF_ERROR(
      CheckCacheRange("capacity", shape.capacity, 0, internal::kMostCacheRows));
  if (shape.type == KvType::kQ4) return Invalid("a KvCache cannot store Q4_0");
  // So that one cache may follow another in the caller's memory.
  return internal::RoundUp(static_cast<int64_t>(BytesOf(shape, shape.capacity)),
                           internal::kCacheLine);
}

absl::StatusOr<KvCache> KvCache::Allocate(const KvShape& shape) {
  NARROWMM_ASSIGN_OR_RETURN(const size_t bytes, BytesFor(shape));
  KvCache cache;
  NARROWMM_ASSIGN_OR_RETURN(cache.own_, internal::Buffer::Allocate(bytes));
  cache.shape_ = shape;
  cache.data_ = cache.own_.data();
  return cache;
}

absl::StatusOr<KvCache> KvCache::View(const KvShape& shape,
                                      absl::Span<std::byte> memory,
                                      int64_t length) {
  NARROWMM_ASSIGN_OR_RETURN(const size_t bytes, BytesFor(shape));
  NARROWMM_RETURN_IF_ERROR(
      CheckCacheRange("length", length, 0, shape.capacity));
  NARROWMM_RETURN_IF_ERROR(internal::CheckMatrix({"the memory", memory}));
  if (memory.size() < bytes) {
    return Invalid("the memory has ", memory.size(),
                   " bytes, and the cache needs ", bytes);
  }
  if (reinterpret_cast<uintptr_t>(memory.data()) % internal::kCacheLine != 0) {
    return Invalid("the memory does not start at a multiple of 64");
  }
  KvCache cache;
  cache.shape_ = shape;
  cache.length_ = length;
  cache.data_ = memory.data();
  if (!IsInSplits(shape)) return cache;
  // The bytes that 0.2.0 gave have anything in their gaps.
  const CacheLayout layout(shape.heads, shape.head_size);
  const Range padding = {layout.size, layout.padded_size};
  cache.clean_splits_ = CeilDiv(length, kSplitKeys);
  for (int64_t i = 0; i < cache.clean_splits_ && Size(padding) > 0; ++i) {
    Erase(cache.data_, layout, i, {0, kSplitKeys}, padding);
  }
  if (length % kSplitKeys != 0) {
    Erase(cache.data_, layout, length / kSplitKeys,
          {length % kSplitKeys, kSplitKeys}, {0, layout.padded_size});
  }
  return cache;
}

KvCache& KvCache::operator=(KvCache&& other) noexcept {
  shape_ = std::exchange(other.shape_, {});
  length_ = std::exchange(other.length_, 0);
  clean_splits_ = std::exchange(other.clean_splits_, 0);
  data_ = std::exchange(other.data_, nullptr);
  own_ = std::exchange(other.own_, {});
  return *this;
}

absl::Status KvCache::Append(MatrixView<const float> keys,
                             MatrixView<const float> values, Context* context) {
  internal::Call call(context);
  NARROWMM_RETURN_IF_ERROR(BytesFor(shape_).status());
  NARROWMM_RETURN_IF_ERROR(internal::CheckShape(
      {"keys", keys}, keys.rows(), shape_.heads * shape_.head_size));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"values", values}, keys.rows(),
                           shape_.heads * internal::ValueSize(shape_)));
  const Range tokens = {length_, length_ + keys.rows()};
  if (tokens.end > shape_.capacity) {
    return Invalid("the cache has ", length_, " tokens of ", shape_.capacity,
                   ", and no room for ", keys.rows(), " more");
  }
  NARROWMM_RETURN_IF_ERROR(internal::CheckDisjoint(
      {"the cache", absl::MakeSpan(data_, BytesOf(shape_, tokens.end))},
      {{"keys", keys}, {"values", values}}));
  NARROWMM_ASSIGN_OR_RETURN(const KvStoreKernels* kernels,
                            call.Choose<KvStoreKernels>());
  if (keys.empty()) return absl::OkStatus();
  NARROWMM_RETURN_IF_ERROR(CheckFits("key", shape_.type, keys, *kernels));
  NARROWMM_RETURN_IF_ERROR(CheckFits("value", shape_.type, values, *kernels));
  if (IsInSplits(shape_)) {
    NARROWMM_RETURN_IF_ERROR(AppendToSplits(call, keys, values));
  } else {
    StoreRows(call, *kernels, shape_.type, keys, values,
              data_ + BytesOf(shape_, length_));
  }
  length_ = tokens.end;
  return absl::OkStatus();
}

absl::Status KvCache::AppendToSplits(internal::Call& call,
                                     MatrixView<const float> keys,
                                     MatrixView<const float> values) {
  NARROWMM_ASSIGN_OR_RETURN(const AttentionKernels* kernels,
                            call.Choose<AttentionKernels>());
  const Range tokens = {length_, length_ + keys.rows()};
  const int64_t size = shape_.head_size;
  const CacheLayout layout(shape_.heads, size);
  const int64_t first_split = tokens.begin / kSplitKeys;
  const int64_t splits = CeilDiv(tokens.end, kSplitKeys) - first_split;
  call.Run(call.Workers(static_cast<double>(keys.rows() * keys.cols())),
           splits * layout.heads, [&](int /*worker*/, int64_t task) {
             const int64_t split = first_split + task / layout.heads;
             const int64_t head = task % layout.heads;
             const Range own = Intersection(
                 tokens, {split * kSplitKeys, (split + 1) * kSplitKeys});
             const int64_t row = own.begin - tokens.begin;
             Float16* const to = SplitAt(data_, layout, split, head);
             const bool has_gaps =
                 Size(own) < kSplitKeys || size < layout.padded_size;
             if (has_gaps && split >= clean_splits_) {
               std::memset(to, 0, layout.head_stride * sizeof(Float16));
             }
             kernels->append(layout, &keys(row, head * size), keys.stride(),
                             &values(row, head * size), values.stride(),
                             Size(own), own.begin % kSplitKeys, to);
           });
  clean_splits_ = std::max(clean_splits_, first_split + splits);
  return absl::OkStatus();
}

absl::Status KvCache::Truncate(int64_t length) {
  NARROWMM_RETURN_IF_ERROR(BytesFor(shape_).status());
  NARROWMM_RETURN_IF_ERROR(CheckCacheRange("new length", length, 0, length_));
  const int64_t held = std::exchange(length_, length);
  if (length == held || !IsInSplits(shape_)) return absl::OkStatus();
  // Later splits are erased when a token enters them again.
  const int64_t split = length / kSplitKeys;
  const CacheLayout layout(shape_.heads, shape_.head_size);
  // Whole lines take less time, and past the tokens they are zeros already.
  const int64_t end = internal::RoundUp(held, kLineHalves) - split * kSplitKeys;
  Erase(data_, layout, split, {length % kSplitKeys, std::min(end, kSplitKeys)},
        {0, layout.padded_size});
  clean_splits_ = split + 1;
  return absl::OkStatus();
}

absl::Status KvCache::Reserve(int64_t capacity) {
  if (capacity <= shape_.capacity) return BytesFor(shape_).status();
  KvShape shape = shape_;
  shape.capacity = capacity;
  NARROWMM_ASSIGN_OR_RETURN(KvCache larger, Allocate(shape));
  std::copy_n(data_, bytes().size(), larger.data_);
  larger.length_ = length_;
  larger.clean_splits_ = CeilDiv(length_, kSplitKeys);
  *this = std::move(larger);
  return absl::OkStatus();
}

absl::Span<const std::byte> KvCache::bytes() const {
  return {data_, BytesOf(shape_, length_)};
}

}  // namespace narrowmm
