// GATED_DELTA_NET and SSM_SCAN. Their result has each token's output, and then
// each sequence's state. Further slots have the states before the last token,
// the last two and so on, to which a rejected draft returns.
//
// llama.cpp copies a state out of its cache and back. For one token that takes
// longer than the arithmetic, so these steps use the cache itself where they
// can.

#include "narrowmm/recurrent/recurrent.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/ops/heads.h"
#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {
namespace {

// Where a node's outputs go.
class Results {
 public:
  // `x` has a head's values, heads, tokens and sequences.
  Results(const Node& node, const Node& x, int64_t state_cols)
      : outputs_(At<float>(node, 0, 0)),
        channels_(x.ne[0] * x.ne[1]),
        tokens_(x.ne[2]),
        sequences_(x.ne[3]),
        slots_(node.op_params[0]),
        cols_(state_cols),
        states_(outputs_ + ElementsOf(x)) {}

  // If the next node is all that reads the states, and only copies them, they
  // go straight there. `initial` has the states from which the tokens start.
  void JoinCopy(Cursor& cursor, const Node& initial) {
    const Cursor copy = cursor.Next();
    const int64_t size = channels_ * cols_;
    if (slots_ != 1 || copy.AtEnd() || copy->op != Op::kCopy ||
        copy->src[0]->data != states_ || !IsDense(*copy->src[0]) ||
        ElementsOf(*copy) != sequences_ * size || !IsDense(*copy) ||
        Overlap(*copy, *cursor)) {
      return;
    }
    for (const Node* const source : cursor->src) {
      if (source != nullptr && source != &initial && Overlap(*copy, *source)) {
        return;
      }
    }
    // One sequence's state stays where it is or goes elsewhere. Several might
    // trade places.
    const uintptr_t offset = ExtentOf(*copy).begin - ExtentOf(initial).begin;
    const bool is_one_row =
        sequences_ == 1 && offset % (size * sizeof(float)) == 0;
    if (Overlap(*copy, initial) && !is_one_row) return;
    const auto readers = cursor.Readers();
    if (!readers.has_value()) return;
    for (const Node* const reader : *readers) {
      for (const Node* const source : reader->src) {
        if (reader != &*copy && source != nullptr &&
            &RootOf(*source) == &*cursor && Overlap(*source, *copy->src[0])) {
          return;
        }
      }
    }
    states_ = At<float>(*copy, 0, 0);
    cursor = copy;
  }

  // Takes some channels of a sequence from `initial`, all of its state, through
  // the tokens. It calls advance(tokens, state, next_state, y) for each slot.
  template <typename Advance>
  absl::Status Run(int64_t sequence, Part channels, const float* initial,
                   const Advance& advance) const {
    const Out y =
        Out(outputs_ + sequence * tokens_ * channels_, tokens_, channels_)
            .Cols(channels.first, channels.count);
    In state(initial + channels.first * cols_, channels.count, cols_);
    int64_t done = 0;
    for (int64_t slot = std::min(slots_, tokens_) - 1; slot >= 0; --slot) {
      const Part tokens = {done, tokens_ - slot - done};
      const Out next(states_ + ((slot * sequences_ + sequence) * channels_ +
                                channels.first) *
                                   cols_,
                     channels.count, cols_);
      NARROWMM_RETURN_IF_ERROR(
          advance(tokens, state, next, y.Rows(tokens.first, tokens.count)));
      state = next;
      done = tokens.end();
    }
    return absl::OkStatus();
  }

  int64_t cost() const { return sequences_ * tokens_ * channels_ * cols_; }

 private:
  float* outputs_;
  int64_t channels_;
  int64_t tokens_;
  int64_t sequences_;
  int64_t slots_;
  int64_t cols_;
  float* states_;
};

// A version of ggml that counts the slots otherwise orders them otherwise too.
bool HasItsSlots(const Node& node, const Node& x, int64_t state_cols) {
  return ElementsOf(node) == x.ne[0] * x.ne[1] *
                                 (x.ne[2] + node.op_params[0] * state_cols) *
                                 x.ne[3];
}

bool CanRunDeltaRule(const Node& node) {
  const int64_t size = node.src[2]->ne[0];
  return HasItsSlots(node, *node.src[2], size) && size <= kMaxStateSize &&
         node.src[0]->ne[0] == size && node.src[1]->ne[0] == size &&
         IsDense(*node.src[5]) &&
         std::all_of(node.src, node.src + 5,
                     [](const Node* input) { return HasHeads(*input, 1); });
}

// One head at a time, since ggml's heads take turns at the keys' heads where
// the library's share them in runs.
absl::Status RunDeltaRule(const Thread& thread, const Node& node,
                          const Results& results, const float* states) {
  const Node& values = *node.src[2];
  const int64_t size = values.ne[0];
  const int64_t heads = values.ne[1];
  const Part own = thread.PartOf(heads * values.ne[3]);
  for (int64_t i = own.first; i < own.end(); ++i) {
    const int64_t head = i % heads;
    const int64_t sequence = i / heads;
    NARROWMM_RETURN_IF_ERROR(results.Run(
        sequence, {head * size, size}, states + sequence * heads * size * size,
        [&](Part tokens, In state, Out next, Out y) {
          const auto input = [&](int index) {
            const Node& all = *node.src[index];
            return HeadsOf(all, {head % all.ne[1], 1}, tokens,
                           sequence / (values.ne[3] / all.ne[3]));
          };
          return GatedDeltaRule(
              {input(0), input(1), input(2), input(3), input(4)}, state, next,
              y, OwnContext());
        }));
  }
  return absl::OkStatus();
}

// The row of `cache` that an index names, which ggml checks too.
absl::StatusOr<const float*> StateAt(const Node& cache, int axis,
                                     int32_t index) {
  if (index < 0 || index >= cache.ne[axis]) {
    return Invalid("there is no state ", index);
  }
  return At<const float>(cache, 0, 0) +
         index * (cache.nb[axis] / sizeof(float));
}

absl::Status RunScan(const Thread& thread, const Node& node,
                     const Results& results) {
  const Node& x = *node.src[1];
  const int64_t head_size = x.ne[0];
  const int64_t group_heads = x.ne[1] / node.src[4]->ne[1];
  const Part own = thread.PartOf(x.ne[1], CeilDiv(kLineFloats, head_size));
  for (int64_t sequence = 0; sequence < x.ne[3]; ++sequence) {
    NARROWMM_ASSIGN_OR_RETURN(
        const float* const initial,
        StateAt(*node.src[0], 3,
                *At<const int32_t>(*node.src[6], sequence, 0)));
    for (int64_t head = own.first; head < own.end();) {
      const Part group = {head / group_heads, 1};
      const Part heads = {
          head, std::min(own.end(), group.end() * group_heads) - head};
      NARROWMM_RETURN_IF_ERROR(
          results.Run(sequence, {head * head_size, heads.count * head_size},
                      initial, [&](Part tokens, In state, Out next, Out y) {
                        return SelectiveScan(
                            {HeadsOf(x, heads, tokens, sequence),
                             MatrixOf<const float>(*node.src[2], sequence)
                                 .Rows(tokens.first, tokens.count)
                                 .Cols(heads.first, heads.count),
                             MatrixOf<const float>(*node.src[3])
                                 .Rows(heads.first, heads.count),
                             HeadsOf(*node.src[4], group, tokens, sequence),
                             HeadsOf(*node.src[5], group, tokens, sequence)},
                            state, next, y, OwnContext());
                      }));
      head = heads.end();
    }
  }
  return absl::OkStatus();
}

}  // namespace

// It keeps the index in place of the row, since ggml may reuse the index's own
// memory before the row is needed.
MaybeStep StateIndexStep(const Cursor& cursor, StandIns& stand_ins) {
  const Node& node = *cursor;
  const Node& cache = *node.src[0];
  if (RowsOf(node) != 1 || !IsDense(cache) || RootOf(cache).op != Op::kNone) {
    return std::nullopt;
  }
  const auto readers = cursor.Readers();
  if (!readers.has_value() || readers->size() != 1) return std::nullopt;
  const Node& rule = *readers->front();
  if (rule.op != Op::kDeltaRule || !CanRunDeltaRule(rule) ||
      rule.src[5]->data != node.data ||
      ElementsOf(*rule.src[5]) != node.ne[0] || Overlap(rule, cache) ||
      std::any_of(rule.src, rule.src + 5,
                  [&](const Node* input) { return Overlap(*input, node); })) {
    return std::nullopt;
  }
  for (Cursor between = cursor; &*between != &rule; between = between.Next()) {
    if (Overlap(*between, cache)) return std::nullopt;
  }
  stand_ins.insert(&node);
  return SimpleStep(node, {node.src[1]}, 1, [&node](const Thread& thread) {
    if (thread.index == 0) {
      *At<int32_t>(node, 0, 0) = *At<const int32_t>(*node.src[1], 0, 0);
    }
    return absl::OkStatus();
  });
}

MaybeStep DeltaRuleStep(Cursor& cursor, const StandIns& stand_ins) {
  const Node& node = *cursor;
  if (!CanRunDeltaRule(node)) return std::nullopt;
  const Node& state = *node.src[5];
  const Node* const cache =
      stand_ins.count(&RootOf(state)) > 0 ? RootOf(state).src[0] : nullptr;
  Results results(node, *node.src[2], node.src[2]->ne[0]);
  results.JoinCopy(cursor, cache != nullptr ? *cache : state);
  Step step = SimpleStep(
      node, SourcesOf(node), results.cost(),
      [&node, &state, cache, results](const Thread& thread) -> absl::Status {
        const float* initial = At<const float>(state, 0, 0);
        if (cache != nullptr) {
          NARROWMM_ASSIGN_OR_RETURN(
              initial, StateAt(*cache, 1, *At<const int32_t>(state, 0, 0)));
        }
        return RunDeltaRule(thread, node, results, initial);
      });
  if (cache != nullptr) step.demands.reads.push_back(ExtentOf(*cache));
  step.demands.writes.push_back(ExtentOf(*cursor));
  return step;
}

MaybeStep ScanStep(Cursor& cursor) {
  const Node& node = *cursor;
  const Node& states = *node.src[0];
  if (!HasItsSlots(node, *node.src[1], states.ne[0]) ||
      states.ne[0] > kMaxStateSize || !IsDense(states) ||
      !HasHeads(*node.src[1], 2) || !HasMatrices(*node.src[2]) ||
      !HasMatrices(*node.src[3]) || !HasHeads(*node.src[4], 1) ||
      !HasHeads(*node.src[5], 1)) {
    return std::nullopt;
  }
  Results results(node, *node.src[1], states.ne[0]);
  results.JoinCopy(cursor, states);
  Step step = SimpleStep(node, SourcesOf(node), results.cost(),
                         [&node, results](const Thread& thread) {
                           return RunScan(thread, node, results);
                         });
  step.demands.writes.push_back(ExtentOf(*cursor));
  return step;
}

}  // namespace narrowmm::llama_cpp
