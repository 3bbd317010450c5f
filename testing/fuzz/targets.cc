#include "narrowmm/testing/fuzz/targets.h"
#include "narrowmm/models/encoder.h"
#include "narrowmm/models/random_encoder.h"

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/gguf.h"
#include "narrowmm/formats/layers.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/formats/safetensors.h"
#include "narrowmm/formats/safetensors_index.h"
#include "narrowmm/formats/sparse.h"
#include "narrowmm/testing/guarded.h"

namespace narrowmm::test {
namespace {

using Floats = Matrix<float>;

void Require(bool holds, absl::string_view what) {
  if (holds) return;
  std::cerr << "Broken contract: " << what << "\n";
  std::abort();
}

void Require(const absl::Status& status) {
  Require(status.ok(), status.message());
}

// A few bytes can describe a vast matrix that is empty or sparse.
bool IsSmall(int64_t rows, int64_t cols) {
  return rows <= 4096 && cols <= 4096 && rows * cols <= 1 << 18;
}

template <typename Multiply>
void OnEveryIsa(const Multiply& multiply) {
  for (const Isa isa : SupportedIsas()) {
    Context context;
    context.set_isa(isa);
    Require(multiply(&context));
  }
}

void Use(const DenseWeights& weights) {
  if (!IsSmall(weights.rows(), weights.cols())) return;
  Require(weights.Unpack(Floats(weights.rows(), weights.cols()).view()));
  if (weights.rows() > 0) {
    Require(weights.Select({weights.rows() - 1, 0}).status());
  }
  for (const int64_t m : {1, 9, 33}) {
    const Floats x = Floats::Filled(m, weights.cols(), 0.5f);
    const Floats y(m, weights.rows());
    OnEveryIsa([&](Context* context) {
      return MatMul(x, weights, y.view(), {}, context);
    });
    // Integer weights refuse this.
    MatMulWithF32Activations(x, weights, y.view()).IgnoreError();
  }
}

void Use(const SparseWeights& weights) {
  if (!IsSmall(weights.rows(), weights.cols())) return;
  // It may refuse a value.
  weights.As(ElementType::kInt8).IgnoreError();
  for (const int64_t n : {1, 7, 70}) {
    const Floats b = Floats::Filled(weights.cols(), n, 0.5f);
    const Floats c(weights.rows(), n);
    OnEveryIsa([&](Context* context) {
      return MatMul(weights, b, c.view(), {}, context);
    });
  }
}

void Use(const Tensor& tensor, absl::string_view file) {
  Require(tensor.data.empty() || (tensor.data.begin() >= file.begin() &&
                                  tensor.data.end() <= file.end()),
          "a tensor lies outside its file");
  if (!IsSmall(tensor.rows(), tensor.cols())) return;
  // Either may refuse the type or a value.
  ToFloats(tensor, Floats(tensor.rows(), tensor.cols()).view()).IgnoreError();
  if (const auto weights = DenseWeights::Import(tensor); weights.ok()) {
    Require(DenseWeights::View(weights->bytes()).status());
    Use(*weights);
  }
  if (const auto experts = DenseWeights::ImportExperts(tensor); experts.ok()) {
    Use(experts->back());
  }
}

absl::Status FuzzGguf(absl::string_view bytes) {
  NARROWMM_ASSIGN_OR_RETURN(const Gguf gguf, Gguf::Parse(bytes));
  for (const char* key : {"number", "string", "strings"}) {
    const int types = int{gguf.Number(key).ok()} + int{gguf.String(key).ok()} +
                      int{gguf.Strings(key).ok()};
    Require(types <= 1, "a key has two types");
  }
  for (const Tensor& tensor : gguf.tensors()) {
    Require(gguf.Find(tensor.name).value_or(nullptr) == &tensor,
            "a tensor is not found by its name");
  }
  for (const Tensor& tensor : gguf.TensorsWithData()) Use(tensor, bytes);
  return absl::OkStatus();
}

absl::Status FuzzIndex(absl::string_view bytes) {
  NARROWMM_ASSIGN_OR_RETURN(const auto homes, internal::ParseIndex(bytes));
  for (const auto& [name, path] : homes) {
    Require(!path.empty() && path[0] != '/', "a path is not relative");
    for (const absl::string_view step : absl::StrSplit(path, '/')) {
      Require(step != "..", "a path leads upwards");
    }
  }
  return absl::OkStatus();
}

absl::Status FuzzSafetensors(absl::string_view bytes) {
  NARROWMM_ASSIGN_OR_RETURN(const auto tensors, ParseSafetensors(bytes));
  for (const Tensor& tensor : tensors) Use(tensor, bytes);
  return absl::OkStatus();
}

// A config.json, a zero byte and a safetensors file.
absl::Status FuzzCheckpoint(absl::string_view bytes) {
  const size_t end = bytes.find('\0');
  NARROWMM_ASSIGN_OR_RETURN(
      const auto config,
      internal::QuantizationConfig::Parse(bytes.substr(0, end)));
  NARROWMM_ASSIGN_OR_RETURN(auto tensors,
                            ParseSafetensors(bytes.substr(end + 1)));
  internal::GatherLayers({config}, tensors);
  absl::Status verdict;
  for (const Tensor& tensor : tensors) {
    Use(tensor, bytes);
    if (tensor.layer != nullptr) verdict.Update(tensor.layer->status);
  }
  return verdict;
}

// The files of settings in an encoder's folder, with zero bytes between them.
absl::Status FuzzEncoder(absl::string_view bytes) {
  static const std::string kFolder = [] {
    std::string folder =
        std::filesystem::temp_directory_path() / "narrowmm-encoder-XXXXXX";
    Require(mkdtemp(folder.data()) != nullptr, "there is no temporary folder");
    RandomEncoder model({"bert", /*width=*/8, /*heads=*/2, /*layers=*/1,
                         /*hidden=*/8, /*positions=*/8});
    model.Save(folder);
    std::filesystem::create_directory(folder + "/pool");
    std::filesystem::create_directory(folder + "/dense");
    model.AddLayer("head.linear", 3, 8);
    std::ofstream(folder + "/dense/model.safetensors")
        << model.Safetensors("head.");
    return folder;
  }();
  const std::vector<absl::string_view> texts = absl::StrSplit(bytes, '\0');
  size_t i = 0;
  for (const char* name :
       {"config.json", "modules.json", "pool/config.json", "dense/config.json",
        "tokenizer_config.json", "sentence_bert_config.json",
        "config_sentence_transformers.json"}) {
    const std::string path = kFolder + "/" + name;
    std::filesystem::remove(path);
    if (i < texts.size()) std::ofstream(path) << texts[i++];
  }
  NARROWMM_ASSIGN_OR_RETURN(const Encoder encoder, Encoder::Load(kFolder));
  const int32_t tokens[] = {3, 1, 4};
  return encoder.Encode({{tokens, {}, 1}},
                        Floats(1, encoder.dimensions()).view());
}

absl::Status FuzzNpy(absl::string_view bytes) {
  NARROWMM_ASSIGN_OR_RETURN(const Tensor tensor, ParseNpy(bytes));
  Use(tensor, bytes);
  return absl::OkStatus();
}

// One function reads both formats, so each target keeps to its own.
template <bool kMatrixMarket>
absl::Status FuzzSparse(absl::string_view text) {
  if (absl::StrContainsIgnoreCase(text, "%MatrixMarket") != kMatrixMarket) {
    return absl::InvalidArgumentError("not this target's format");
  }
  NARROWMM_ASSIGN_OR_RETURN(const SparseFile file, ParseSparse(text));
  if (!IsSmall(file.rows(), file.cols())) return absl::OkStatus();
  const auto weights =
      SparseWeights::FromTriples(file.rows(), file.cols(), file.triples());
  Require(weights.status());
  Require(SparseWeights::View(weights->bytes()).status());
  Use(*weights);
  return absl::OkStatus();
}

absl::Status FuzzPacked(absl::string_view input) {
  // In whole lines, the copy both starts aligned and ends at its guard page.
  const ReadOnlyBytes copy(input.substr(0, input.size() / 64 * 64));
  NARROWMM_ASSIGN_OR_RETURN(const PackedType type, PackedTypeOf(copy.bytes()));
  if (type == PackedType::kSparse) {
    NARROWMM_ASSIGN_OR_RETURN(const auto a, SparseWeights::View(copy.bytes()));
    Use(a);
  } else {
    NARROWMM_ASSIGN_OR_RETURN(const auto w, DenseWeights::View(copy.bytes()));
    Use(w);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Span<const FuzzTarget> FuzzTargets() {
  static constexpr FuzzTarget kTargets[] = {
      {"gguf", FuzzGguf},        {"safetensors", FuzzSafetensors},
      {"index", FuzzIndex},      {"npy", FuzzNpy},
      {"mtx", FuzzSparse<true>}, {"smtx", FuzzSparse<false>},
      {"packed", FuzzPacked},    {"checkpoint", FuzzCheckpoint},
      {"encoder", FuzzEncoder},
  };
  return kTargets;
}

}  // namespace narrowmm::test
