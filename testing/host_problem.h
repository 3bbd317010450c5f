// A call of Attend on a HostCache, and its result in fp64, for tests.

#ifndef NARROWMM_TESTING_HOST_PROBLEM_H_
#define NARROWMM_TESTING_HOST_PROBLEM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "narrowmm/attention/attention.h"
#include "narrowmm/testing/guarded.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::test {

// The keys of some tokens, or their values.
struct StoredRows {
  // Random ones, of about 1 around `mean`.
  StoredRows(Random& random, KvType of_type, int64_t tokens, int64_t heads,
             int64_t head_size, float mean = 0);

  int64_t head_bytes() const;
  // Decoded from the definition of the type.
  double Value(int64_t token, int64_t head, int64_t i) const;
  // For an unquantized type that holds it exactly.
  void Set(int64_t token, int64_t head, int64_t i, float value);

  KvType type;
  int64_t size;
  std::vector<std::string> rows;  // Each is head after head.
};

enum class CacheLayout {
  kTokenByToken,
  kHeadByHead,
  kListedRows,
  kPages,  // Head by head within each.
  kTransposedValues,
  kValuesInKeys,  // It takes `values` to be the start of `keys`.
};

struct HostProblem {
  struct Sizes {
    int64_t queries;
    int64_t keys;
  };
  struct Head {
    KvType type;
    int64_t size;
  };

  // The sequences' keys follow each other in `keys` and `values`.
  HostProblem(Random& random, const std::vector<Sizes>& of_sequences,
              int64_t cache_heads, int64_t group, Head key, Head value);

  int64_t query_heads() const { return queries.cols() / keys.size; }
  int64_t longest() const;

  // Sets `mask` to bias(head, query, key).
  template <typename Bias>
  void SetMask(int64_t of_heads, const Bias& bias) {
    mask_heads = of_heads;
    mask = Matrix<float>::Of(
        of_heads * queries.rows(), longest(), [&](int64_t r, int64_t c) {
          return bias(r / queries.rows(), r % queries.rows(), c);
        });
  }

  // The arguments, in guarded memory whose gaps are NaN.
  struct Placed {
    HostCache cache;
    std::vector<KvSequence> sequences;
    AttentionOptions options;
    std::vector<std::shared_ptr<void>> memory;
  };
  Placed Place() const;

  Matrix<float> Solve(Context* context) const;
  // The largest error, over the largest magnitude among the values.
  double ErrorOf(const Matrix<float>& out) const;

  std::vector<Sizes> sequences;
  int64_t heads;
  Matrix<float> queries;
  StoredRows keys;
  StoredRows values;
  AttentionOptions options;  // Without the mask.
  std::optional<Matrix<float>> mask;
  int64_t mask_heads = 1;
  KvType mask_type = KvType::kF32;  // It must hold the mask exactly.
  CacheLayout layout = CacheLayout::kTokenByToken;
};

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_HOST_PROBLEM_H_
