#include "narrowmm/formats/layers.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensor_types.h"
#include "narrowmm/formats/where.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {
namespace {

using Shape = std::vector<int64_t>;
using Config = QuantizationConfig;
using Names = std::map<absl::string_view, const Tensor*>;

// Of "model.fc.qweight", "model.fc." and "qweight".
std::pair<absl::string_view, absl::string_view> Split(absl::string_view name) {
  const size_t last = name.rfind('.') + 1;
  return {name.substr(0, last), name.substr(last)};
}

Shape ShapeOf(Packing packing, int64_t rows, int64_t cols, int bits) {
  const int64_t in_word = 32 / bits;
  switch (packing) {
    case Packing::kBytes:
      return {rows, cols};
    case Packing::kRowWords:
      return {rows, CeilDiv(cols, in_word)};
    case Packing::kColumnWords:
      return {CeilDiv(rows, in_word), cols};
    case Packing::kTransposedRowWords:
      return {CeilDiv(cols, in_word), rows};
    default:
      return {cols, CeilDiv(rows, in_word)};
  }
}

// A single value or column may have fewer dimensions.
absl::Status CheckShape(const Tensor& tensor, const Shape& wanted) {
  const auto without_ones = [](Shape shape) {
    while (!shape.empty() && shape.back() == 1) shape.pop_back();
    return shape;
  };
  if (without_ones(tensor.shape) == without_ones(wanted)) {
    return CheckDataSize(tensor);
  }
  return Invalid(Quoted(tensor.name), " is ",
                 tensor.shape.empty() ? "1" : absl::StrJoin(tensor.shape, "x"),
                 ", where the other tensors and the quantization_config call "
                 "for ",
                 absl::StrJoin(wanted, "x"));
}

absl::Status CheckType(const Tensor& tensor, absl::string_view wanted) {
  if (tensor.type == wanted) return absl::OkStatus();
  return Invalid(Quoted(tensor.name), " has the type ", Quoted(tensor.type),
                 ", not ", wanted);
}

// Of a name within a module. The others are of its children, its activations or
// its cache, or are the tensor scale.
bool MayScaleWeights(absl::string_view name) {
  constexpr const char* kOthers[] = {"input_", "output_", "activation_", "q_",
                                     "k_",     "v_",      "kv_"};
  return absl::StrContains(name, "scale") && name != "scale" &&
         !absl::StrContains(name, '.') && !absl::EndsWith(name, "_input") &&
         std::none_of(kOthers, std::end(kOthers), [&](const char* start) {
           return absl::StartsWith(name, start);
         });
}

// Reads one layer, given the tensor that has its codes.
class LayerReader {
 public:
  LayerReader(const Gathering& gathering, const Names& names,
              const Tensor& codes)
      : gathering_(gathering),
        names_(names),
        codes_(codes),
        module_(Split(codes.name).first),
        is_gptq_like_(Split(codes.name).second == "qweight"),
        is_packed_(is_gptq_like_ ||
                   Split(codes.name).second == "weight_packed"),
        name_(is_packed_ ? absl::StrCat(module_, "weight") : codes.name),
        scales_(Find(ScalesName())),
        zero_points_(Find(ZeroPointsName())),
        group_indices_(Find(GroupIndicesName())),
        shape_(Find(ShapeName())) {
    if (scales_ == nullptr && !is_packed_) scales_ = Find(TileScalesName());
  }

  // Whether the tensor is complete in itself, and so no layer's.
  bool StandsAlone() const {
    if (is_packed_) return false;
    if (absl::EndsWith(name_, "_zero_point") ||
        absl::EndsWith(name_, "qzeros")) {
      return true;
    }
    const Config& config = gathering_.config;
    if (codes_.type == kFp8Type) {
      return scales_ == nullptr && gathering_.is_whole_model &&
             !config.IsStated() && Stranger() == nullptr;
    }
    if (Split(name_).second == "weight") {
      return scales_ == nullptr && !config.IsStated();
    }
    // A scheme that we do not know may call its codes anything.
    return !config.IsStated() || !config.schemes.empty();
  }

  std::vector<const Tensor*> Parts() const {
    return {&codes_, scales_, zero_points_, group_indices_, shape_};
  }

  Tensor Read() const {
    QuantizedLayer layer;
    layer.status = InTensor(name_, ReadWithAnyScheme(layer));
    layer.codes.tensor = codes_;
    layer.codes.tensor.layer = nullptr;
    for (const Tensor* part : Parts()) {
      if (part != nullptr) layer.names.push_back(part->name);
    }
    Tensor whole = {name_, TypeOf(layer), codes_.shape,
                    false, codes_.data,   codes_.scale};
    if (layer.status.ok()) whole.shape = {layer.rows, layer.cols};
    whole.layer = std::make_shared<const QuantizedLayer>(std::move(layer));
    return whole;
  }

 private:
  // No reader of plain tensors knows these, so none takes the codes for
  // weights.
  std::string TypeOf(const QuantizedLayer& layer) const {
    if (!layer.status.ok()) return is_packed_ ? "CODES" : codes_.type;
    if (layer.scheme.is_float) return "FP8";
    const Config::Method method = gathering_.config.method;
    return absl::StrCat(method == Config::kGptq  ? "GPTQ_"
                        : method == Config::kAwq ? "AWQ_"
                                                 : "",
                        "INT", layer.scheme.bits);
  }

  // GPTQ and AWQ name each part, where the others extend the weights' name.
  std::string NameOf(const char* own, const char* ending) const {
    return is_gptq_like_ ? absl::StrCat(module_, own) : name_ + ending;
  }
  std::string ScalesName() const { return NameOf("scales", "_scale"); }
  std::string TileScalesName() const { return name_ + "_scale_inv"; }
  std::string ZeroPointsName() const { return NameOf("qzeros", "_zero_point"); }
  std::string GroupIndicesName() const { return NameOf("g_idx", "_g_idx"); }
  std::string ShapeName() const { return name_ + "_shape"; }

  const Tensor* Find(const std::string& name) const {
    const auto found = names_.find(name);
    return found != names_.end() ? found->second : nullptr;
  }

  absl::Status Missing(const std::string& name) const {
    return Invalid("it needs the tensor ", Quoted(name),
                   gathering_.is_whole_model
                       ? ", which is missing"
                       : ", which is missing or in another shard");
  }

  // A tensor beside the weights that seems to change what their codes mean, in
  // a way that we do not know.
  const Tensor* Stranger() const {
    // A module has a few tensors with short names. The rest are its children's.
    constexpr int kMostNeighbours = 32;
    constexpr size_t kLongestName = 64;
    const std::vector<const Tensor*> parts = Parts();
    auto other = names_.lower_bound(module_);
    for (int i = 0; i < kMostNeighbours && other != names_.end() &&
                    absl::StartsWith(other->first, module_);
         ++i, ++other) {
      const absl::string_view own = other->first.substr(module_.size());
      if (own.size() <= kLongestName && MayScaleWeights(own) &&
          std::count(parts.begin(), parts.end(), other->second) == 0) {
        return other->second;
      }
    }
    return nullptr;
  }

  absl::Status ReadWithAnyScheme(QuantizedLayer& layer) const {
    const Config& config = gathering_.config;
    std::vector<Scheme> schemes = config.schemes;
    if (schemes.empty()) NARROWMM_RETURN_IF_ERROR(config.refusal);
    const bool is_float = codes_.type == kFp8Type;
    if (config.method == Config::kNone) {
      if (!is_float) {
        return Invalid(Quoted(codes_.name),
                       " holds codes, and no config.json beside it has the "
                       "quantization_config that says how");
      }
      // Their shapes tell these apart.
      schemes = {{true, 8, kWholeRow}, {true, 8, 1}, {true, 8, 128, 128}};
    }
    if (is_gptq_like_ !=
        (config.method == Config::kGptq || config.method == Config::kAwq)) {
      return Invalid(Quoted(codes_.name),
                     " does not belong to the quantization_config's method");
    }
    if (codes_.shape.size() != 2) {
      return Invalid(Quoted(codes_.name), " has ", codes_.shape.size(),
                     " dimensions, and only quantized matrices are supported");
    }
    if (is_packed_ && names_.count(name_) != 0) {
      return Invalid("it is there both as it is and as ", Quoted(codes_.name));
    }
    if (const Tensor* const stranger = Stranger()) {
      return Invalid("it comes with ", Quoted(stranger->name),
                     ", whose meaning is not known");
    }
    return ReadWithOneOf(std::move(schemes), layer);
  }

  absl::Status ReadWithOneOf(std::vector<Scheme> schemes,
                             QuantizedLayer& layer) const {
    // Where a byte holds each code, 8 bits fit whichever the layer has.
    std::stable_partition(schemes.begin(), schemes.end(), [&](const Scheme& s) {
      return is_packed_ || s.bits == 8;
    });
    // A scheme that was left out may well be this layer's.
    absl::Status first_error = gathering_.config.refusal;
    std::optional<QuantizedLayer> chosen;
    for (const Scheme& scheme : schemes) {
      if (scheme.is_float != (codes_.type == kFp8Type)) continue;
      QuantizedLayer tried;
      absl::Status status = ReadWith(scheme, tried);
      if (status.ok()) {
        status = CheckComplete(tried);
        // Only a whole model shows by a missing zero point that the layer is a
        // symmetric one. Otherwise this scheme may be the right one.
        if (!status.ok() && (is_gptq_like_ || !gathering_.is_whole_model ||
                             scheme.needs_group_indices)) {
          return status;
        }
      }
      if (status.ok() && !chosen.has_value()) chosen = std::move(tried);
      first_error.Update(status);
    }
    if (chosen.has_value()) {
      layer = *std::move(chosen);
      return absl::OkStatus();
    }
    first_error.Update(Invalid("the quantization_config has no scheme for ",
                               Quoted(codes_.type)));
    return first_error;
  }

  absl::Status CheckComplete(const QuantizedLayer& layer) const {
    const Scheme& scheme = layer.scheme;
    if (scheme.needs_zero_points && zero_points_ == nullptr) {
      return Missing(ZeroPointsName());
    }
    if (scheme.needs_group_indices && group_indices_ == nullptr &&
        scheme.tile_cols < layer.cols) {
      return Missing(GroupIndicesName());
    }
    return absl::OkStatus();
  }

  absl::Status ReadCodes(QuantizedLayer& layer) const {
    const int64_t in_word = 32 / layer.scheme.bits;
    const Shape& stored = codes_.shape;
    NARROWMM_RETURN_IF_ERROR(CheckType(codes_, layer.scheme.is_float ? kFp8Type
                                               : is_packed_          ? "I32"
                                                                     : "I8"));
    Shape shape = stored;
    Packing packing = Packing::kBytes;
    if (gathering_.config.method == Config::kGptq) {
      packing = Packing::kTransposedRowWords;
      shape = {stored[1], stored[0] * in_word};
    } else if (is_gptq_like_) {
      packing = Packing::kAwqWords;
      shape = {stored[1] * in_word, stored[0]};
    } else if (is_packed_) {
      packing = Packing::kRowWords;
      NARROWMM_ASSIGN_OR_RETURN(shape, StatedShape());
    }
    NARROWMM_RETURN_IF_ERROR(CheckTensorShape(shape));
    layer.rows = shape[0];
    layer.cols = shape[1];
    layer.codes.packing = packing;
    return CheckShape(
        codes_, ShapeOf(packing, layer.rows, layer.cols, layer.scheme.bits));
  }

  absl::StatusOr<Shape> StatedShape() const {
    if (shape_ == nullptr) return Missing(ShapeName());
    const bool is_short = shape_->type == "I32";
    if (!is_short) NARROWMM_RETURN_IF_ERROR(CheckType(*shape_, "I64"));
    NARROWMM_RETURN_IF_ERROR(CheckShape(*shape_, {2}));
    const auto size = [&](size_t i) {
      return is_short ? LoadUnaligned<int32_t>(&shape_->data[4 * i])
                      : LoadUnaligned<int64_t>(&shape_->data[8 * i]);
    };
    return Shape{size(0), size(1)};
  }

  absl::Status ReadWith(const Scheme& scheme, QuantizedLayer& layer) const {
    layer.scheme = scheme;
    NARROWMM_RETURN_IF_ERROR(ReadCodes(layer));
    const int64_t rows = CeilDiv(layer.rows, scheme.tile_rows);
    const int64_t cols = CeilDiv(layer.cols, scheme.tile_cols);

    if (scales_ == nullptr) {
      const bool has_tiles = gathering_.config.method == Config::kFp8 &&
                             scheme.tile_cols != kWholeRow;
      return Missing(has_tiles ? TileScalesName() : ScalesName());
    }
    if (!IsFloatingPoint(*scales_)) {
      return CheckType(*scales_, "F32, F16 or BF16");
    }
    NARROWMM_RETURN_IF_ERROR(CheckShape(
        *scales_, is_gptq_like_ ? Shape{cols, rows} : Shape{rows, cols}));
    layer.scales = *scales_;
    layer.scales_are_transposed = is_gptq_like_;

    if (zero_points_ != nullptr) {
      const bool is_words = is_gptq_like_ || zero_points_->type == "I32";
      const Packing packing = !is_words        ? Packing::kBytes
                              : !is_gptq_like_ ? Packing::kColumnWords
                              : layer.codes.packing == Packing::kAwqWords
                                  ? Packing::kAwqWords
                                  : Packing::kTransposedColumnWords;
      NARROWMM_RETURN_IF_ERROR(CheckType(*zero_points_, scheme.is_float
                                                            ? kFp8Type
                                                        : is_words ? "I32"
                                                                   : "I8"));
      NARROWMM_RETURN_IF_ERROR(
          CheckShape(*zero_points_, ShapeOf(packing, rows, cols, scheme.bits)));
      layer.zero_points = {*zero_points_, packing};
    }

    if (group_indices_ != nullptr) {
      NARROWMM_RETURN_IF_ERROR(CheckType(*group_indices_, "I32"));
      NARROWMM_RETURN_IF_ERROR(CheckShape(*group_indices_, {layer.cols}));
      layer.group_indices = *group_indices_;
    }
    if (cols > 1 && scheme.tile_cols % 16 != 0) {
      return Invalid("its groups of ", scheme.tile_cols,
                     " columns are no multiple of 16");
    }
    return absl::OkStatus();
  }

  const Gathering& gathering_;
  const Names& names_;
  const Tensor& codes_;
  absl::string_view module_;
  bool is_gptq_like_;
  bool is_packed_;  // Into words, under another name than the weights'.
  std::string name_;
  // Each may be null.
  const Tensor* scales_;
  const Tensor* zero_points_;
  const Tensor* group_indices_;
  const Tensor* shape_;
};

}  // namespace

bool MayHoldCodes(const Tensor& tensor) {
  const absl::string_view last = Split(tensor.name).second;
  if (tensor.type == kPackedType) return false;
  if (tensor.type == kFp8Type || last == "qweight" || last == "weight_packed") {
    return true;
  }
  return tensor.shape.size() > 1 && !HasPlainValues(tensor) &&
         !TypeNamed(tensor.type).has_codec && tensor.type != "I64" &&
         tensor.type != "BOOL";
}

void GatherLayers(const Gathering& gathering, std::vector<Tensor>& tensors) {
  Names names;
  for (const Tensor& tensor : tensors) names.emplace(tensor.name, &tensor);
  std::map<const Tensor*, Tensor> layers;
  std::set<const Tensor*> parts;
  std::set<std::string> taken;
  for (Tensor& tensor : tensors) {
    if (!MayHoldCodes(tensor)) continue;
    const LayerReader reader(gathering, names, tensor);
    if (reader.StandsAlone()) {
      tensor.layer = nullptr;
      continue;
    }
    Tensor layer = reader.Read();
    if (!gathering.keeps_parts && layer.layer->status.ok()) {
      for (const Tensor* part : reader.Parts()) parts.insert(part);
    }
    // Where two claim one name, the second keeps its own.
    const bool is_taken =
        layer.name != tensor.name &&
        (names.count(layer.name) != 0 || !taken.insert(layer.name).second);
    if (is_taken) layer.name = tensor.name;
    if (layer.name == tensor.name) parts.insert(&tensor);
    layers.emplace(&tensor, std::move(layer));
  }
  std::vector<Tensor> gathered;
  for (Tensor& tensor : tensors) {
    if (const auto layer = layers.find(&tensor); layer != layers.end()) {
      gathered.push_back(std::move(layer->second));
    }
    if (parts.count(&tensor) == 0) gathered.push_back(std::move(tensor));
  }
  tensors = std::move(gathered);
}

}  // namespace narrowmm::internal
