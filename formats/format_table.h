// The one table of weight formats. DenseWeights is a handle on one of its rows,
// and everything that takes a format at run time goes through DenseWeights.

#ifndef NARROWMM_FORMATS_FORMAT_TABLE_H_
#define NARROWMM_FORMATS_FORMAT_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/base/packed.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/weight_class.h"
#include "narrowmm/formats/weight_format.h"
#include "narrowmm/internal/dense/importer.h"

namespace narrowmm::internal {

struct FormatRow;

using FloatValues =
    std::variant<MatrixView<const float>, MatrixView<const Float16>,
                 MatrixView<const BFloat16>>;

// The arguments of DenseWeights::Pack, which fit the row.
struct PackJob {
  const FormatRow& row;
  const FloatValues& values;
  const WeightFormat& format;
  const PackOptions& options;
  Context* context;
};

// A tensor whose type has that id in GGUF.
struct ImportJob {
  const FormatRow& row;
  uint32_t gguf_id;
  Isa isa;
  int64_t rows;
  int64_t cols;
};

struct FormatRow {
  // What a user can choose.
  enum Choice : uint8_t {
    kBlockChoice = 1,  // A block and a form.
    kWholeRows = 2,    // This row, by its name with kWholeRow for a block.
    kScaling = 4,
    kImportance = 8,
    kZeroPoint = 16,  // That form too.
  };

  constexpr bool Has(Choice choice) const { return (choices & choice) != 0; }

  const char* name;
  int code_bits;
  int choices;
  WeightClass weights;
  absl::StatusOr<HeldWeights> (*pack)(const PackJob& job);  // May be null.
  // Both are null unless it holds a type of tensor without loss.
  const char* tensor_type = nullptr;
  PanelImporter (*importer)(const ImportJob& job) = nullptr;
  CodecFinder codec = nullptr;  // For a GGUF block type.
};

// Lists each name that Pack takes once, and gives null past the last.
const char* FormatNameAt(size_t index);

// Fails as TraitsOf does.
absl::StatusOr<const FormatRow*> FindFormat(const WeightFormat& format);

// Fails if DenseWeights::Pack cannot make the format, whose row that is.
absl::Status CheckPackable(const FormatRow& row, const WeightFormat& format);

// Each gives null if there is none. Of the formats that share a class, the
// first is the one that is not a tensor's type.
const FormatRow* FormatThatHolds(absl::string_view tensor_type);
const FormatRow* FormatWithCodec(CodecFinder codec);
const FormatRow* FirstFormatOf(PackedType type);

// What a DenseWeights holds.
struct DenseState {
  static const DenseState& Of(const DenseWeights& weights);
  // Weights that view `bytes`, and keep `owner` alive. They have the format
  // `row`, or if that is null the one that the bytes tell.
  static absl::StatusOr<DenseWeights> View(absl::string_view bytes,
                                           std::shared_ptr<const void> owner,
                                           const FormatRow* row);
  DenseWeights Handle() &&;

  const FormatRow* row;
  HeldWeights held;
  std::shared_ptr<const void> memory;  // What `held` views, if it is ours.
};

inline int64_t BlockOf(const WeightFormat& format) {
  return format.block != 0 ? format.block : Int4Format().block;
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_FORMAT_TABLE_H_
