// Writing a packed model, one tensor at a time. docs/formats.md has the format.

#ifndef NARROWMM_FORMATS_MODEL_WRITER_H_
#define NARROWMM_FORMATS_MODEL_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/formats/tensor.h"
#include "narrowmm/internal/os/draft.h"

namespace narrowmm::internal {

class ModelWriter {
 public:
  // A tensor that is yet to be packed has kPackedType and no data. A `scale` is
  // written only if it is among the tensors itself.
  absl::Status Start(const std::string& path, std::vector<Tensor> tensors);

  // The order in which the tensors must be added, so that each is aligned.
  const std::vector<size_t>& order() const { return order_; }

  // The next tensor's data. Each piece is padded to the size of the longest.
  absl::Status Add(absl::Span<const absl::string_view> pieces);

  // Only this makes the file appear.
  absl::Status Finish();

  uint64_t size() const { return data_start_ + data_bytes_; }

 private:
  std::string Header() const;

  Draft draft_;
  std::vector<Tensor> tensors_;
  std::vector<size_t> order_;
  std::vector<std::pair<uint64_t, uint64_t>> offsets_;
  size_t added_ = 0;
  uint64_t data_start_ = 0;
  uint64_t data_bytes_ = 0;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_MODEL_WRITER_H_
