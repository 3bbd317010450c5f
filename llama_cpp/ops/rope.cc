// ROPE and ROPE_BACK. Their operand has a head's values, heads, tokens and then
// copies that have the same positions.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/ops/heads.h"
#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/tensors.h"
#include "narrowmm/rowwise/rowwise.h"

namespace narrowmm::llama_cpp {
namespace {

// Where they are among a node's parameters.
enum {
  kRotated = 1,
  kMode = 2,
  kKeepsFractions = 3,
  kOriginalContext = 4,
  kBase = 5,
  kFrequencyScale = 6,
  kExtrapolation = 7,
  kMagnitude = 8,
  kBetaFast = 9,
  kBetaSlow = 10,
  kSections = 11,
  kFirstRotated = 15,
};

// The modes.
enum {
  kNormal = 0,
  kNeox = 2,
  kSectioned = 8,
  kVision = 24,
  kInterleaved = 40
};

std::optional<RopeOptions> OptionsOf(const Node& node) {
  const int32_t* const integers = node.op_params;
  RopeOptions options = {node.ne[0], integers[kRotated], RopePairing::kHalves,
                         Parameter(node, kBase)};
  options.first_rotated = integers[kFirstRotated];
  options.stretch = 1.0 / Parameter(node, kFrequencyScale);
  options.magnitude = Parameter(node, kMagnitude);
  options.backward = node.op == Op::kRopeBack;
  if (Parameter(node, kExtrapolation) != 0) {
    options.yarn = {static_cast<double>(integers[kOriginalContext]),
                    Parameter(node, kBetaFast), Parameter(node, kBetaSlow),
                    integers[kKeepsFractions] == 0,
                    Parameter(node, kExtrapolation)};
  }
  RopeSections sections;
  std::copy_n(integers + kSections, sections.pairs.size(),
              sections.pairs.begin());
  switch (integers[kMode]) {
    case kNormal:
      options.pairing = RopePairing::kNeighbours;
      return options;
    case kNeox:
      return options;
    case kSectioned:
      break;
    case kInterleaved:
      sections.layout = RopeSections::kInterleaved;
      break;
    case kVision:
      // It counts pairs where the others count values, in its frequencies too.
      if (options.yarn.has_value()) return std::nullopt;
      sections.layout = RopeSections::kRestarting;
      options.rotated = node.ne[0];
      options.first_rotated = 0;
      options.base *= options.base;
      break;
    default:
      return std::nullopt;
  }
  options.sections = sections;
  return options;
}

absl::Status TurnOwnPart(const Thread& thread, const Node& node,
                         const RopeOptions& options) {
  const Node& x = *node.src[0];
  const bool by_tokens = x.ne[2] >= thread.count;
  const Part tokens = by_tokens ? thread.PartOf(x.ne[2]) : Part{0, x.ne[2]};
  const Part heads = by_tokens ? Part{0, x.ne[1]} : thread.PartOf(x.ne[1]);
  std::vector<int32_t> positions;
  for (int axis = 0; axis < (options.sections.has_value() ? 4 : 1); ++axis) {
    const auto* const first =
        At<const int32_t>(*node.src[1], axis * x.ne[2] + tokens.first, 0);
    positions.insert(positions.end(), first, first + tokens.count);
  }
  // A call works out its angles once for all of its heads, which have no gaps.
  const int64_t in_call = IsDense(node, 2) ? heads.count : 1;
  const bool copies = in_call > 1 && !IsDense(x, 2);
  for (int64_t copy = 0; copy < x.ne[3]; ++copy) {
    for (int64_t t = tokens.first; copies && t < tokens.end(); ++t) {
      for (int64_t h = heads.first; h < heads.end(); ++h) {
        std::copy_n(At<float>(x, 0, h, t, copy), x.ne[0],
                    At<float>(node, 0, h, t, copy));
      }
    }
    for (int64_t h = heads.first; h < heads.end(); h += in_call) {
      const MatrixView<float> y = HeadsOf(node, {h, in_call}, tokens, copy);
      NARROWMM_RETURN_IF_ERROR(
          Rope(copies ? y : HeadsOf(x, {h, in_call}, tokens, copy), positions,
               y, options, OwnContext()));
    }
  }
  return absl::OkStatus();
}

bool HasTokenRows(const Node& tensor) {
  return HasHeads(tensor, IsDense(tensor, 2) ? 2 : 1);
}

}  // namespace

MaybeStep RopeStep(const Node& node) {
  std::optional<RopeOptions> options = OptionsOf(node);
  if (!options.has_value() || !HasTokenRows(*node.src[0]) ||
      !HasTokenRows(node)) {
    return std::nullopt;
  }
  // Factors that the graph computes are not there yet to be checked.
  if (const Node* const factors = node.src[2]) {
    if (!IsDense(*factors) || RootOf(*factors).op != Op::kNone) {
      return std::nullopt;
    }
    options->frequency_factors = absl::MakeSpan(
        At<const float>(*factors, 0, 0), options->rotated.value_or(0) / 2);
  }
  const MatrixView<float> no_tokens(nullptr, 0, node.ne[0]);
  if (!Rope(no_tokens, {}, no_tokens, *options, OwnContext()).ok()) {
    return std::nullopt;
  }
  return SimpleStep(node, SourcesOf(node), ElementsOf(node),
                    [&node, checked = *options](const Thread& thread) {
                      return TurnOwnPart(thread, node, checked);
                    });
}

}  // namespace narrowmm::llama_cpp
