// Packing a file's tensor straight into memory that the host owns.

#ifndef NARROWMM_FORMATS_IMPORTER_H_
#define NARROWMM_FORMATS_IMPORTER_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm {

namespace internal {
struct FormatRow;
}  // namespace internal

struct ImportOptions {
  // Keeps a BF16 tensor exact, as Bf16Weights. Otherwise it is rounded to fp16.
  bool exact_bf16 = true;
  // Makes blockwise weights whose MatMul leaves x as f32, wherever they are
  // stored or viewed: see BlockOptions::f32_activations. Packed int8 and int16
  // refuse it.
  bool f32_activations = false;
  // Makes F32Weights of F32, F64 and npy's own types, even if fp16 would do.
  bool exact_f32 = false;
};

// Writes the bytes() that DenseWeights::Import would give, for
// DenseWeights::View to open. It is immutable, so threads may share it.
//
// It must choose the format before it sees a value. So without exact_f32 it
// rounds F32 to fp16, and Pack refuses a row for which Import would take f32.
class Importer {
 public:
  // Ranges of channels start at a multiple of this, and end at one or at
  // rows().
  static constexpr int64_t kChannelStep = 32;

  // Reads the tensor's name, type, shape and scale, and not its data. It takes
  // what Import does, but for F64, npy's own types, Fortran order, K x N,
  // packed tensors and a checkpoint's layers of several tensors.
  static absl::StatusOr<Importer> For(const Tensor& tensor,
                                      const ImportOptions& options = {});

  int64_t rows() const { return rows_; }
  int64_t cols() const { return cols_; }
  // What one channel takes in the file.
  size_t source_row_bytes() const { return source_row_bytes_; }
  size_t packed_bytes() const { return packed_bytes_; }

  // Packs `channels` from `source`, which has just their rows as the file
  // stores them, at any alignment. `packed` is the memory of the whole matrix:
  // at least packed_bytes(), from a multiple of 64, and apart from `source`. It
  // is complete once each channel has been packed, in any order. Different
  // ranges write different bytes, and so may be packed at the same time.
  //
  // An error names the tensor and leaves `packed` untouched.
  absl::Status Pack(absl::string_view source, ChannelRange channels,
                    absl::Span<char> packed, Context* context = nullptr) const;

 private:
  Importer() = default;

  absl::Status CheckArguments(absl::string_view source, ChannelRange channels,
                              absl::Span<char> packed) const;
  absl::Status PackOrFail(absl::string_view source, ChannelRange channels,
                          absl::Span<char> packed, Context* context) const;

  std::string name_;
  uint32_t gguf_id_ = 0;  // Of the source.
  const internal::FormatRow* format_ = nullptr;
  ImportOptions options_;
  float scale_ = 1;
  int64_t rows_ = 0;
  int64_t cols_ = 0;
  size_t source_row_bytes_ = 0;
  size_t packed_bytes_ = 0;
};

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_IMPORTER_H_
