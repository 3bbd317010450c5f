#include "narrowmm/llama_cpp/node.h"

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "narrowmm/base/status.h"

namespace narrowmm::llama_cpp {

size_t BytesOf(const Node& tensor) {
  if (*std::min_element(tensor.ne, tensor.ne + kAxes) <= 0) return 0;
  size_t bytes = tensor.encoding->block_bytes +
                 (tensor.ne[0] / tensor.encoding->block - 1) * tensor.nb[0];
  for (int axis = 1; axis < kAxes; ++axis) {
    bytes += (tensor.ne[axis] - 1) * tensor.nb[axis];
  }
  return bytes;
}

void Abort(const Node& tensor, absl::string_view reason) {
  const std::string line =
      absl::StrCat("narrowmm: tensor ", Quoted(tensor.name), ": ", reason,
                   ". Run this model without the plug-in.\n");
  std::fputs(line.c_str(), stderr);
  std::abort();
}

}  // namespace narrowmm::llama_cpp
