#include "narrowmm/llama_cpp/host/names.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "narrowmm/llama_cpp/host/host.h"

namespace narrowmm::llama_cpp {
namespace {

// What the plug-in knows of an operation. Any other source must be null, and
// any other parameter 0, since that is how ggml adds a feature.
struct Known {
  absl::string_view name;
  Op op;
  int sources;
  uint32_t parameters;  // A bit for each.
  // Ends the name of ggml's function for it, where ExactStep may call that.
  absl::string_view forward = {};
};

constexpr uint32_t First(int count) { return (1u << count) - 1; }

// The first parameter of a unary or a gated operation is its function. A
// product's first and fourth, and attention's last two, are hints that ggml's
// CPU back end need not follow either.
constexpr Known kKnown[] = {
    {"NONE", Op::kNone, kMaxSources, ~0u},
    {"PERMUTE", Op::kView, kMaxSources, ~0u},
    {"RESHAPE", Op::kView, kMaxSources, ~0u},
    {"TRANSPOSE", Op::kView, kMaxSources, ~0u},
    {"VIEW", Op::kView, kMaxSources, ~0u},

    {"MUL_MAT", Op::kMulMat, 2, 0b1011, "fwht"},
    {"MUL_MAT_ID", Op::kMulMatId, 3, 0b1001},
    {"GET_ROWS", Op::kGetRows, 2, 0, "get_rows"},
    {"SET_ROWS", Op::kSetRows, 3, 0, "set_rows"},
    {"FLASH_ATTN_EXT", Op::kFlashAttention, 6, First(5)},
    {"ROPE", Op::kRope, 3, First(16) - 1},
    {"ROPE_BACK", Op::kRopeBack, 3, First(16) - 1},
    {"SSM_CONV", Op::kConvolution, 2, 0},
    {"SSM_SCAN", Op::kScan, 7, First(1)},
    {"GATED_DELTA_NET", Op::kDeltaRule, 6, First(1)},
    {"DSV4_HC_PRE", Op::kStreams, 2, First(2)},

    {"ARGSORT", Op::kArgsort, 1, First(1)},
    {"L2_NORM", Op::kL2Norm, 1, First(1)},
    {"MEAN", Op::kMean, 1, 0},
    {"NORM", Op::kNorm, 1, First(1)},
    {"RMS_NORM", Op::kRmsNorm, 1, First(1)},
    {"SOFT_MAX", Op::kSoftmax, 3, First(2)},
    {"SUM_ROWS", Op::kSumRows, 1, 0},
    {"TOP_K", Op::kTopK, 1, 0},

    {"EXP", Op::kExp, 1, First(1)},
    {"GELU", Op::kGelu, 1, First(1)},
    {"GELU_ERF", Op::kGeluErf, 1, First(1)},
    {"LOG", Op::kLog, 1, 0},
    {"SCALE", Op::kScale, 1, First(2)},
    {"SIGMOID", Op::kSigmoid, 1, First(1)},
    {"SILU", Op::kSilu, 1, First(1)},
    {"SOFTPLUS", Op::kSoftplus, 1, First(1)},
    {"TANH", Op::kTanh, 1, First(1)},
    {"XIELU", Op::kXielu, 1, First(5)},
    {"GEGLU", Op::kGeglu, 2, First(2)},
    {"GEGLU_ERF", Op::kGegluErf, 2, First(2)},
    {"GEGLU_QUICK", Op::kGegluQuick, 2, First(2)},
    {"SWIGLU", Op::kSwiglu, 2, First(2)},
    {"SWIGLU_CLAMP", Op::kSwigluClamp, 2, 0b1001},
    {"SWIGLU_OAI", Op::kSwigluOai, 2, First(4)},

    // Each result is rounded once.
    {"ACC", Op::kArithmetic, 2, First(5)},
    {"ADD", Op::kArithmetic, 2, 0, "add"},
    {"ADD_ID", Op::kArithmetic, 3, 0, "add_id"},
    {"DIV", Op::kArithmetic, 2, 0, "div"},
    {"MUL", Op::kMul, 2, 0, "mul"},
    {"SQR", Op::kArithmetic, 1, 0, "sqr"},
    {"SQRT", Op::kArithmetic, 1, 0, "sqrt"},
    {"SUB", Op::kArithmetic, 2, 0, "sub"},
    {"CONT", Op::kConversion, 1, 0, "cont"},
    {"CPY", Op::kCopy, 2, 0, "cpy"},
    {"DUP", Op::kConversion, 1, 0},
    {"ARANGE", Op::kArange, 0, First(3)},

    // These add in order, and multiply nothing that they then add.
    {"CUMSUM", Op::kExact, 1, 0},
    {"POOL_1D", Op::kExact, 1, First(4)},
    {"POOL_2D", Op::kExact, 1, First(7)},
    {"SUM", Op::kExact, 1, 0},

    // These only choose or move values.
    {"ARGMAX", Op::kExact, 1, 0},
    {"CLAMP", Op::kExact, 1, First(2), "clamp"},
    {"CONCAT", Op::kConcat, 2, First(1), "concat"},
    {"DIAG", Op::kExact, 1, 0},
    {"FILL", Op::kExact, 1, First(1), "fill"},
    {"IM2COL", Op::kExact, 2, First(7)},
    {"PAD", Op::kExact, 1, First(9), "pad"},
    {"REPEAT", Op::kExact, 1, 0, "repeat"},
    {"ROLL", Op::kExact, 1, First(4)},
    {"SET", Op::kExact, 2, First(5)},
    {"TRI", Op::kExact, 1, First(1)},

    // These need no function of the C library that could vary.
    {"ABS", Op::kExact, 1, First(1), "unary"},
    {"CEIL", Op::kExact, 1, First(1), "unary"},
    {"FLOOR", Op::kExact, 1, First(1), "unary"},
    {"HARDSIGMOID", Op::kExact, 1, First(1), "unary"},
    {"HARDSWISH", Op::kExact, 1, First(1), "unary"},
    {"LEAKY_RELU", Op::kExact, 1, First(1)},
    {"NEG", Op::kExact, 1, First(1), "unary"},
    {"REGLU", Op::kExact, 2, First(2), "glu"},
    {"RELU", Op::kExact, 1, First(1), "unary"},
    {"ROUND", Op::kExact, 1, First(1), "unary"},
    {"SGN", Op::kExact, 1, First(1), "unary"},
    {"STEP", Op::kExact, 1, First(1), "unary"},
    {"TRUNC", Op::kExact, 1, First(1), "unary"},
};

using Forward = void (*)(const ggml_compute_params*, ggml_tensor*);

struct Found {
  const Known* known;
  Forward forward;  // One that is missing leaves its nodes to ggml's own loop.
};

Found FindOperation(absl::string_view name) {
  static const auto* const all = [] {
    auto* const found = new std::unordered_map<absl::string_view, Found>;
    for (const Known& known : kKnown) {
      void* const forward = known.forward.empty()
                                ? nullptr
                                : FindInCpuBackend(absl::StrCat(
                                      "ggml_compute_forward_", known.forward));
      (*found)[known.name] = {&known, reinterpret_cast<Forward>(forward)};
    }
    return found;
  }();
  const auto found = all->find(name);
  return found != all->end() ? found->second : Found{nullptr, nullptr};
}

bool HasOnlyWhatIsKnown(const ggml_tensor* node, const Known& known) {
  const auto& tensor = GetLayout().tensor;
  for (size_t i = known.sources; i < tensor.src.count; ++i) {
    if (tensor.src(node)[i] != nullptr) return false;
  }
  for (size_t i = 0; i < tensor.op_params.count; ++i) {
    const bool is_known = i < 32 && (known.parameters >> i & 1) != 0;
    if (!is_known && tensor.op_params(node)[i] != 0) return false;
  }
  return true;
}

// Gives a parameter the meaning that it has in the newest version.
void Modernize(Node& node) {
  int32_t* const parameters = node.op_params;
  if (node.op == Op::kMulMat && parameters[1] != 0) {
    node.op = parameters[1] == 1 ? Op::kHadamard : Op::kUnknown;
  }
  // Before it counted the slots of states, there was one.
  if ((node.op == Op::kScan || node.op == Op::kDeltaRule) &&
      parameters[0] == 0) {
    parameters[0] = 1;
  }
}

Type TypeOf(absl::string_view name) {
  constexpr std::pair<absl::string_view, Type> kTypes[] = {
      {"F32", Type::kF32}, {"F16", Type::kF16}, {"BF16", Type::kBf16},
      {"Q8_0", Type::kQ8}, {"Q4_0", Type::kQ4}, {"I32", Type::kI32},
      {"I64", Type::kI64}};
  for (const auto& [known, type] : kTypes) {
    if (known == name) return type;
  }
  return Type::kOther;
}

}  // namespace

void ReadOperation(Node& node) {
  ggml_tensor* const original = node.original;
  const auto& tensor = GetLayout().tensor;
  std::copy_n(tensor.op_params(original),
              std::min<size_t>(tensor.op_params.count, kMaxParameters),
              node.op_params);
  node.op_name = GetHost().op_desc(original);
  const Found found = FindOperation(node.op_name);
  node.op = found.known != nullptr && HasOnlyWhatIsKnown(original, *found.known)
                ? found.known->op
                : Op::kUnknown;
  Modernize(node);
  if (found.forward == nullptr) return;
  node.forward = [forward = found.forward, original](int thread, int threads) {
    HostStruct params = {};
    GetLayout().compute_params.ith(&params) = thread;
    GetLayout().compute_params.nth(&params) = threads;
    forward(params.As<ggml_compute_params>(), original);
  };
}

// ggml ends the program if it is asked about a number past its last type, so
// they cannot be listed in advance.
const Encoding& EncodingOf(int32_t type) {
  static std::mutex mutex;
  static auto* const encodings = new std::map<int32_t, Encoding>;
  const std::lock_guard lock(mutex);
  const auto [found, is_new] = encodings->try_emplace(type);
  if (is_new) {
    const Host& host = GetHost();
    const std::string name = absl::AsciiStrToUpper(host.type_name(type));
    found->second = {
        TypeOf(name), name, host.blck_size(type), host.type_size(type),
        host.layout.type_traits.to_float(host.get_type_traits(type))};
  }
  return found->second;
}

int32_t TypeNamed(absl::string_view name) {
  constexpr int32_t kTypesOfAugust2025 = 40;
  for (int32_t type = 0; type < kTypesOfAugust2025; ++type) {
    const char* const own = GetHost().type_name(type);
    if (own != nullptr && absl::EqualsIgnoreCase(own, name)) return type;
  }
  return -1;
}

}  // namespace narrowmm::llama_cpp
