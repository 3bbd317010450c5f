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

  // Buckets have 128 positions, and spans 512. After the first 32 spans, each
  // 16 are twice as long as those before, which keeps their number small.
  static KeyCut AsListed() { return {kListedBucketBits, 9, /*widens=*/true}; }

  // For a query that sees so many keys. A bucket has 72 to 144 on average, and a
  // span has four buckets, or as many as make 64 spans.
  static KeyCut ByContent(int64_t keys) {
    int depth = 0;
    while (keys > int64_t{144} << depth) ++depth;
    const auto span_depth = static_cast<int>(Least(Most(depth - 2, 0), 6));
    return {kHashBits - depth, kHashBits - span_depth, /*widens=*/false};
  }

  bool operator==(const KeyCut& other) const {
    return bucket_bits_ == other.bucket_bits_ && widens_ == other.widens_;
  }

  // How many buckets there are by content.
  int64_t buckets() const { return int64_t{1} << (kHashBits - bucket_bits_); }

  // The first rank past its bucket.
  int64_t BucketEnd(int64_t rank) const {
    return ((rank >> bucket_bits_) + 1) << bucket_bits_;
  }

  int64_t SpanOf(int64_t rank) const {
    int octave = 0;
    while (widens_ && rank >> (span_bits_ + octave) >= 32) ++octave;
    return 16 * octave + (rank >> (span_bits_ + octave));
  }

  Range SpansOf(Range ranks) const {
    if (Size(ranks) <= 0) return {0, 0};
    return {SpanOf(ranks.begin), SpanOf(ranks.end - 1) + 1};
  }

  Range RanksOf(Range spans) const {
    return {StartOf(spans.begin), StartOf(spans.end)};
  }

 private:
  KeyCut(int bucket_bits, int span_bits, bool widens)
      : bucket_bits_(bucket_bits), span_bits_(span_bits), widens_(widens) {}

  int64_t StartOf(int64_t span) const {
    const int64_t octave = widens_ ? Most(span / 16 - 1, 0) : 0;
    return (span - 16 * octave) << (span_bits_ + octave);
  }

  int bucket_bits_;
  int span_bits_;
  bool widens_;
};

constexpr Range kAllHashes = {0, int64_t{1} << kHashBits};

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_BUCKETS_KEY_ORDER_H_
