#include "narrowmm/attention/kv_cache.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "narrowmm/attention/kernel.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/status.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {
namespace {

using internal::AttentionKernels;
using internal::CacheLayout;
using internal::CeilDiv;
using internal::Invalid;
using internal::kSpanKeys;
using internal::Range;

static_assert(kMaxHeadSize <= kSpanKeys, "a HeadRow holds either");

size_t BytesOf(const KvShape& shape, int64_t tokens) {
  return CeilDiv(tokens, kSpanKeys) *
         CacheLayout(shape.heads, shape.head_size).span_stride *
         sizeof(Float16);
}

absl::Status CheckRange(const char* name, int64_t value, int64_t min,
                        int64_t max) {
  if (value >= min && value <= max) return absl::OkStatus();
  return Invalid("the cache's ", name, " cannot be ", value, ": it is from ",
                 min, " to ", max);
}

}  // namespace

absl::StatusOr<size_t> KvCache::BytesFor(const KvShape& shape) {
  NARROWMM_RETURN_IF_ERROR(CheckRange("head count", shape.heads, 1, 1 << 16));
  NARROWMM_RETURN_IF_ERROR(
      CheckRange("head size", shape.head_size, 1, kMaxHeadSize));
  NARROWMM_RETURN_IF_ERROR(
      CheckRange("capacity", shape.capacity, 0, int64_t{1} << 31));
  return BytesOf(shape, shape.capacity);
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
  NARROWMM_RETURN_IF_ERROR(CheckRange("length", length, 0, shape.capacity));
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
  return cache;
}

KvCache& KvCache::operator=(KvCache&& other) noexcept {
  shape_ = std::exchange(other.shape_, {});
  length_ = std::exchange(other.length_, 0);
  data_ = std::exchange(other.data_, nullptr);
  own_ = std::exchange(other.own_, {});
  return *this;
}

absl::Status KvCache::Append(MatrixView<const float> keys,
                             MatrixView<const float> values, Context* context) {
  internal::Call call(context);
  NARROWMM_RETURN_IF_ERROR(BytesFor(shape_).status());
  const int64_t size = shape_.head_size;
  const int64_t cols = shape_.heads * size;
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"keys", keys}, keys.rows(), cols));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"values", values}, keys.rows(), cols));
  const Range tokens = {length_, length_ + keys.rows()};
  if (tokens.end > shape_.capacity) {
    return Invalid("the cache has ", length_, " tokens of ", shape_.capacity,
                   ", and no room for ", keys.rows(), " more");
  }
  NARROWMM_RETURN_IF_ERROR(internal::CheckDisjoint(
      {"the cache", absl::MakeSpan(data_, BytesOf(shape_, tokens.end))},
      {{"keys", keys}, {"values", values}}));
  NARROWMM_ASSIGN_OR_RETURN(const AttentionKernels* kernels,
                            call.Choose<AttentionKernels>());
  if (keys.empty()) return absl::OkStatus();

  const CacheLayout layout(shape_.heads, size);
  const int64_t first_span = tokens.begin / kSpanKeys;
  const int64_t spans = CeilDiv(tokens.end, kSpanKeys) - first_span;
  call.Run(call.Workers(static_cast<double>(keys.rows() * cols)),
           spans * layout.heads, [&](int /*worker*/, int64_t task) {
             const int64_t span = first_span + task / layout.heads;
             const int64_t head = task % layout.heads;
             const Range own = Intersection(
                 tokens, {span * kSpanKeys, (span + 1) * kSpanKeys});
             const int64_t row = own.begin - tokens.begin;
             kernels->append(layout, &keys(row, head * size), keys.stride(),
                             &values(row, head * size), values.stride(),
                             Size(own), own.begin % kSpanKeys,
                             reinterpret_cast<Float16*>(data_) +
                                 span * layout.span_stride +
                                 head * layout.head_stride);
           });
  length_ = tokens.end;
  return absl::OkStatus();
}

absl::Status KvCache::Truncate(int64_t length) {
  NARROWMM_RETURN_IF_ERROR(BytesFor(shape_).status());
  NARROWMM_RETURN_IF_ERROR(CheckRange("new length", length, 0, length_));
  length_ = length;
  return absl::OkStatus();
}

absl::Status KvCache::Reserve(int64_t capacity) {
  if (capacity <= shape_.capacity) return BytesFor(shape_).status();
  NARROWMM_ASSIGN_OR_RETURN(
      KvCache larger, Allocate({shape_.heads, shape_.head_size, capacity}));
  std::copy_n(data_, bytes().size(), larger.data_);
  larger.length_ = length_;
  *this = std::move(larger);
  return absl::OkStatus();
}

absl::Span<const std::byte> KvCache::bytes() const {
  return {data_, BytesOf(shape_, length_)};
}

}  // namespace narrowmm
