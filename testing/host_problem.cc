#include "narrowmm/testing/host_problem.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <numeric>
#include <vector>

#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/oracle.h"

namespace narrowmm::test {
namespace {

constexpr int64_t kPageRows = 12;

template <typename T>
T Read(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof(value));
  return value;
}

int64_t ElementBytes(KvType type) { return type == KvType::kF32 ? 4 : 2; }

// bf16 is cut off.
void Write(KvType type, float value, void* to) {
  const Float16 half = ToFloat16(value);
  const char* const bytes = reinterpret_cast<const char*>(&value);
  std::memcpy(to,
              type == KvType::kF16    ? reinterpret_cast<const char*>(&half)
              : type == KvType::kBf16 ? bytes + 2
                                      : bytes,
              ElementBytes(type));
}

int64_t BlockBytes(KvType type) {
  return type == KvType::kQ8 ? 34 : type == KvType::kQ4 ? 18 : 0;
}

int64_t Total(const std::vector<HostProblem::Sizes>& sequences,
              int64_t HostProblem::Sizes::* field) {
  int64_t total = 0;
  for (const auto& sequence : sequences) total += sequence.*field;
  return total;
}

std::byte* Allocate(int64_t bytes, HostProblem::Placed& placed) {
  const auto memory = MapGuarded(bytes, Edge::kEnd);
  std::fill_n(memory.get(), bytes, std::byte{0xFF});
  placed.memory.push_back(memory);
  return memory.get();
}

// Puts token t in row rows[t] of the cache.
KvRows PlaceRows(const StoredRows& stored, CacheLayout layout,
                 const std::vector<int64_t>& rows,
                 HostProblem::Placed& placed) {
  const HostCache& cache = placed.cache;
  const int64_t bytes = stored.head_bytes();
  const int64_t unit = ElementBytes(stored.type);
  const bool transposed = layout == CacheLayout::kTransposedValues;
  const bool by_head =
      layout == CacheLayout::kHeadByHead || layout == CacheLayout::kPages;
  const int64_t page = layout == CacheLayout::kPages ? kPageRows : cache.rows;
  KvRows result = {nullptr, stored.type, stored.size};
  result.transposed = transposed;
  if (by_head) {
    result.row_stride = bytes;
    result.head_stride = std::max<int64_t>(page, 1) * bytes;
  }
  if (layout == CacheLayout::kPages) {
    result.page_stride = cache.heads * page * bytes;
  }
  std::byte* const data = Allocate(cache.rows * cache.heads * bytes, placed);
  for (size_t t = 0; t < rows.size(); ++t) {
    for (int64_t h = 0; h < cache.heads; ++h) {
      const char* const from = &stored.rows[t][h * bytes];
      const int64_t r = rows[t];
      for (int64_t i = 0; transposed && i < stored.size; ++i) {
        std::memcpy(data + ((h * stored.size + i) * cache.rows + r) * unit,
                    from + i * unit, unit);
      }
      if (transposed) continue;
      const int64_t place = by_head
                                ? (r / page * cache.heads + h) * page + r % page
                                : r * cache.heads + h;
      std::memcpy(data + place * bytes, from, bytes);
    }
  }
  result.data = data;
  return result;
}

template <typename T>
AttentionMask PlaceMask(const HostProblem& problem, const Matrix<float>& mask,
                        HostProblem::Placed& placed) {
  auto* const data = reinterpret_cast<T*>(
      Allocate(mask.rows() * mask.cols() * sizeof(T), placed));
  T* to = data;
  for (const float bias : mask.values()) Write(problem.mask_type, bias, to++);
  return {MatrixView<const T>(data, problem.queries.rows(), mask.cols()),
          problem.mask_heads};
}

// One head of one query, whose sequence has `keys` from `first_key` on.
std::vector<double> Exact(const HostProblem& p, int64_t query, int64_t head,
                          int64_t position, int64_t first_key, int64_t keys) {
  const AttentionOptions& options = p.options;
  const int64_t shared = head / (p.query_heads() / p.heads);
  const StoredRows& values =
      p.layout == CacheLayout::kValuesInKeys ? p.keys : p.values;
  std::vector<double> scores(keys, -INFINITY);
  for (int64_t key = 0; key < keys; ++key) {
    const double bias =
        p.mask ? (*p.mask)(head % p.mask_heads * p.queries.rows() + query, key)
               : 0;
    if (bias == -INFINITY || (options.causal && key > position) ||
        (options.window && std::abs(key - position) >= *options.window) ||
        (!options.lengths.empty() &&
         key >= options.lengths[query % options.lengths.size()])) {
      continue;
    }
    double score = 0;
    for (int64_t i = 0; i < p.keys.size; ++i) {
      score += p.queries(query, head * p.keys.size + i) *
               p.keys.Value(first_key + key, shared, i);
    }
    score *= options.scale ? *options.scale : 1 / std::sqrt(p.keys.size);
    if (options.soft_cap) {
      score = *options.soft_cap * std::tanh(score / *options.soft_cap);
    }
    scores[key] =
        score + bias * (options.slopes.empty() ? 1 : options.slopes[head]);
  }
  double total = options.sinks.empty() ? 0 : std::exp(options.sinks[head]);
  std::vector<double> sums(p.values.size);
  for (int64_t key = 0; key < keys; ++key) {
    if (scores[key] == -INFINITY) continue;
    const double weight = std::exp(scores[key]);
    total += weight;
    for (int64_t i = 0; i < p.values.size; ++i) {
      sums[i] += weight * values.Value(first_key + key, shared, i);
    }
  }
  for (double& sum : sums) sum = total == 0 ? 0 : sum / total;
  return sums;
}

}  // namespace

StoredRows::StoredRows(Random& random, KvType of_type, int64_t tokens,
                       int64_t heads, int64_t head_size, float mean)
    : type(of_type), size(head_size) {
  const int64_t step = std::max(BlockBytes(type), ElementBytes(type));
  rows.assign(tokens, std::string(heads * head_bytes(), 0));
  for (std::string& row : rows) {
    for (size_t at = 0; at < row.size(); at += step) {
      if (BlockBytes(type) == 0) {
        Write(type, mean + random.Gaussian(), &row[at]);
        continue;
      }
      Write(KvType::kF16, random.Gaussian() / (type == KvType::kQ8 ? 80 : 5),
            &row[at]);
      for (int64_t i = 2; i < step; ++i) {
        row[at + i] = static_cast<char>(random.Int(-128, 127));
      }
    }
  }
}

int64_t StoredRows::head_bytes() const {
  return BlockBytes(type) == 0 ? size * ElementBytes(type)
                               : size / 32 * BlockBytes(type);
}

double StoredRows::Value(int64_t token, int64_t head, int64_t i) const {
  const char* const own = &rows[token][head * head_bytes()];
  if (type == KvType::kF32) return Read<float>(own + 4 * i);
  if (type == KvType::kF16) return ValueOf(Read<Float16>(own + 2 * i));
  if (type == KvType::kBf16) return ValueOf(Read<BFloat16>(own + 2 * i));
  const char* const block = own + i / 32 * BlockBytes(type);
  const int code =
      type == KvType::kQ8
          ? Read<int8_t>(block + 2 + i % 32)
          : (Read<uint8_t>(block + 2 + i % 16) >> (i % 32 < 16 ? 0 : 4)) % 16 -
                8;
  return ValueOf(Read<Float16>(block)) * code;
}

void StoredRows::Set(int64_t token, int64_t head, int64_t i, float value) {
  Write(type, value, &rows[token][(head * size + i) * ElementBytes(type)]);
}

HostProblem::HostProblem(Random& random, const std::vector<Sizes>& of_sequences,
                         int64_t cache_heads, int64_t group, Head key,
                         Head value)
    : sequences(of_sequences),
      heads(cache_heads),
      queries(random.Gaussians(Total(sequences, &Sizes::queries),
                               heads * group * key.size,
                               random.AnyPlacement())),
      keys(random, key.type, Total(sequences, &Sizes::keys), heads, key.size),
      values(random, value.type, Total(sequences, &Sizes::keys), heads,
             value.size, 1) {}

int64_t HostProblem::longest() const {
  int64_t most = 0;
  for (const Sizes& sequence : sequences) most = std::max(most, sequence.keys);
  return most;
}

HostProblem::Placed HostProblem::Place() const {
  Placed placed;
  HostCache& cache = placed.cache;
  const bool lists =
      layout == CacheLayout::kPages || layout == CacheLayout::kListedRows;
  cache.heads = heads;
  cache.page_size = layout == CacheLayout::kPages ? kPageRows : 1;
  const auto pages_of = [&](const Sizes& sequence) {
    return (sequence.keys + cache.page_size - 1) / cache.page_size;
  };
  const auto pages = std::make_shared<std::vector<int32_t>>();
  for (const Sizes& sequence : sequences) {
    pages->resize(pages->size() + pages_of(sequence));
  }
  std::iota(pages->begin(), pages->end(), 0);
  Random random(1);
  for (size_t i = 1; lists && i < pages->size(); ++i) {
    std::swap((*pages)[i], (*pages)[random.Int(0, static_cast<int64_t>(i))]);
  }
  placed.memory.push_back(pages);

  std::vector<int64_t> rows;
  for (const Sizes& sequence : sequences) {
    const auto own = absl::MakeConstSpan(*pages).subspan(
        cache.rows / cache.page_size, pages_of(sequence));
    placed.sequences.push_back(
        lists ? KvSequence{sequence.queries, sequence.keys, own}
              : KvSequence{sequence.queries, sequence.keys, {}, cache.rows});
    for (int64_t key = 0; key < sequence.keys; ++key) {
      rows.push_back(own[key / cache.page_size] * cache.page_size +
                     key % cache.page_size);
    }
    cache.rows += pages_of(sequence) * cache.page_size;
  }
  cache.keys = PlaceRows(keys,
                         layout == CacheLayout::kTransposedValues
                             ? CacheLayout::kTokenByToken
                             : layout,
                         rows, placed);
  cache.values = layout == CacheLayout::kValuesInKeys
                     ? KvRows{cache.keys.data, keys.type, values.size, 0,
                              keys.head_bytes()}
                     : PlaceRows(values, layout, rows, placed);
  placed.options = options;
  if (mask.has_value()) {
    placed.options.mask =
        mask_type == KvType::kF32   ? PlaceMask<float>(*this, *mask, placed)
        : mask_type == KvType::kF16 ? PlaceMask<Float16>(*this, *mask, placed)
                                    : PlaceMask<BFloat16>(*this, *mask, placed);
  }
  return placed;
}

Matrix<float> HostProblem::Solve(Context* context) const {
  const Placed placed = Place();
  Matrix<float> out(queries.rows(), query_heads() * values.size, {3});
  EXPECT_OK(Attend(queries, placed.cache, placed.sequences, out, placed.options,
                   context));
  EXPECT_TRUE(out.GapsAreUntouched());
  return out;
}

double HostProblem::ErrorOf(const Matrix<float>& out) const {
  const StoredRows& read = layout == CacheLayout::kValuesInKeys ? keys : values;
  double largest = 1e-30;
  for (int64_t t = 0; t < Total(sequences, &Sizes::keys); ++t) {
    for (int64_t c = 0; c < heads * values.size; ++c) {
      largest = std::fmax(
          largest, std::fabs(read.Value(t, c / values.size, c % values.size)));
    }
  }
  double worst = 0;
  int64_t query = 0;
  int64_t first_key = 0;
  for (const auto& [tokens, length] : sequences) {
    const int64_t first = options.first_position.value_or(length - tokens);
    for (int64_t t = 0; t < tokens; ++t, ++query) {
      for (int64_t head = 0; head < query_heads(); ++head) {
        const std::vector<double> exact =
            Exact(*this, query, head, first + t, first_key, length);
        for (int64_t i = 0; i < values.size; ++i) {
          const double error = out(query, head * values.size + i) - exact[i];
          worst =
              std::isnan(error) ? INFINITY : std::max(worst, std::fabs(error));
        }
      }
    }
    first_key += length;
  }
  return worst / largest;
}

}  // namespace narrowmm::test
