// The order in which a query takes its keys, and where that is cut.
//
// Each key has a rank, and they go by rank. A range of ranks makes a bucket,
// and a range of buckets a span. Nothing here depends on other queries, or on
// the threads.
//
// As listed, the rank is the key's position. By content, it is a hash of the
// start of the key, and there are three more rules:
//
// - Keys of one rank go by their stored bytes, and then by their values'.
// - Keys that are equal in both count as one, whose bias is the logarithm of
//   the sum of their exp(bias). No order among them would suit every query.
// - If the query sees more than kMostBucketKeys in a bucket, that is cut after
//   each so many.

#ifndef NARROWMM_ATTENTION_BUCKETS_KEY_ORDER_H_
#define NARROWMM_ATTENTION_BUCKETS_KEY_ORDER_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

constexpr int kHashBits = 24;
// Few enough to lie in one cache line, as a rule.
constexpr int64_t kHashedBytes = 32;

// `key` is at its first head, which has that many bytes.
inline uint32_t RankByContent(const std::byte* key, int64_t bytes) {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  uint64_t words[kHashedBytes / 8] = {};
  if (bytes >= kHashedBytes) {
    std::memcpy(words, key, kHashedBytes);
  } else {
    std::memcpy(words, key, bytes);
  }
  uint64_t hash = 0;
  for (const uint64_t word : words) hash = ((hash ^ hash >> 32) + word) * kOdd;
  return static_cast<uint32_t>((hash ^ hash >> 32) * kOdd >> (64 - kHashBits));
}

class KeyCut {
 public:
  static constexpr int kListedBucketBits = 7;

  // A bucket has 128 positions, and a span four buckets. After the first 32
  // spans, each 16 are twice as long as those before, which keeps them few.
  static KeyCut AsListed() { return {0, 2}; }

  // For a query that sees so many keys. There are 1 to 8 buckets, or 5 to 8
  // times a power of two: the fewest that have at most 160 keys on average. A
  // span has four, or twice as many until there are at most 64 spans.
  static KeyCut ByContent(int64_t keys) {
    const int64_t least = Most(1, CeilDiv(keys, 160));
    int64_t step = 1;
    while (least > 8 * step) step *= 2;
    const int64_t buckets = RoundUp(least, step);
    int span_bits = 2;
    while (buckets > int64_t{64} << span_bits) ++span_bits;
    return {buckets, span_bits};
  }

  // By content; otherwise it is 0.
  int64_t buckets() const { return buckets_; }

  // The first rank past its bucket.
  int64_t BucketEnd(int64_t rank) const { return StartOf(BucketOf(rank) + 1); }

  int64_t SpanOf(int64_t rank) const {
    const int64_t even = BucketOf(rank) >> span_bits_;
    int octave = 0;
    while (buckets_ == 0 && even >> octave >= 32) ++octave;
    return 16 * octave + (even >> octave);
  }

  Range SpansOf(Range ranks) const {
    if (Size(ranks) <= 0) return {0, 0};
    return {SpanOf(ranks.begin), SpanOf(ranks.end - 1) + 1};
  }

  Range RanksOf(Range spans) const {
    return {StartOfSpan(spans.begin), StartOfSpan(spans.end)};
  }

 private:
  KeyCut(int64_t buckets, int span_bits)
      : buckets_(buckets), span_bits_(span_bits) {}

  int64_t BucketOf(int64_t rank) const {
    return buckets_ == 0 ? rank >> kListedBucketBits
                         : rank * buckets_ >> kHashBits;
  }

  int64_t StartOf(int64_t bucket) const {
    return buckets_ == 0 ? bucket << kListedBucketBits
                         : CeilDiv(bucket << kHashBits, buckets_);
  }

  int64_t StartOfSpan(int64_t span) const {
    const int64_t octave = buckets_ == 0 ? Most(span / 16 - 1, 0) : 0;
    return StartOf((span - 16 * octave) << (span_bits_ + octave));
  }

  int64_t buckets_;
  int span_bits_;
};

// The most spans that so many keys or fewer make, in either order.
inline int64_t MostSpans(int64_t keys) {
  return Most(Size(KeyCut::AsListed().SpansOf({0, keys})),
              Least(CeilDiv(KeyCut::ByContent(keys).buckets(), 4), 64));
}

constexpr Range kAllHashes = {0, int64_t{1} << kHashBits};

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_BUCKETS_KEY_ORDER_H_
