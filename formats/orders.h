// Which of a model's layers are stored K x N.

#ifndef NARROWMM_FORMATS_ORDERS_H_
#define NARROWMM_FORMATS_ORDERS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm::internal {

// Sets the `order` of the Conv1D layers of GPT-2 and its kin, if the
// config.json beside `path` names one, and of fused experts, whose shapes tell
// it. That file is read only if some tensor has such a layer's name.
absl::Status FindOrders(const std::string& path, std::vector<Tensor>& tensors);

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_ORDERS_H_
