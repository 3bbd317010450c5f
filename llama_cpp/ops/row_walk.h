// Going through the rows of a few tensors together, as matrices.

#ifndef NARROWMM_LLAMA_CPP_OPS_ROW_WALK_H_
#define NARROWMM_LLAMA_CPP_OPS_ROW_WALK_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/node.h"
#include "narrowmm/llama_cpp/step.h"

namespace narrowmm::llama_cpp {

// The tensors have the same numbers of rows, which are contiguous and have four
// bytes for each element.
template <size_t kCount>
class RowWalk {
 public:
  enum Kind { kWholeRows, kPointwise };
  using Matrices = std::array<MatrixView<float>, kCount>;

  // Joins the axes that follow each other in all the tensors, so that the
  // matrices are few.
  RowWalk(const std::array<const Node*, kCount>& tensors, Kind kind)
      : kind_(kind) {
    for (size_t i = 0; i < kCount; ++i) {
      operands_[i] = {static_cast<float*>(tensors[i]->data), tensors[i]->ne[0]};
    }
    int last = 0;
    for (int axis = 1; axis < kAxes; ++axis) {
      const int64_t count = tensors[0]->ne[axis];
      if (count == 1) continue;
      const auto holds = [&](auto test) {
        return std::equal(operands_.begin(), operands_.end(), tensors.begin(),
                          [&](const Operand& operand, const Node* tensor) {
                            return test(operand,
                                        static_cast<int64_t>(tensor->nb[axis] /
                                                             sizeof(float)));
                          });
      };
      const bool is_first = last == 0 && counts_[0] == 1;
      if (is_first && kind == kPointwise &&
          holds([](const Operand& o, int64_t stride) {
            return stride == o.cols;
          })) {
        for (Operand& operand : operands_) operand.cols *= count;
      } else if (!is_first && holds([&](const Operand& o, int64_t stride) {
                   return stride == counts_[last] * o.strides[last];
                 })) {
        counts_[last] *= count;
      } else {
        // The rows of one matrix may not overlap.
        if (!is_first || !holds([](const Operand& o, int64_t stride) {
              return stride >= o.cols;
            })) {
          ++last;
        }
        counts_[last] = count;
        for (size_t i = 0; i < kCount; ++i) {
          operands_[i].strides[last] = tensors[i]->nb[axis] / sizeof(float);
        }
      }
    }
  }

  // Calls body(matrices) until the thread's part is covered.
  template <typename Body>
  absl::Status Run(const Thread& thread, const Body& body) const {
    const int64_t all = counts_[0] * counts_[1] * counts_[2] * counts_[3];
    const bool by_columns = kind_ == kPointwise && all < thread.count;
    const Part rows = by_columns ? Part{0, all} : thread.PartOf(all);
    for (int64_t row = rows.first; row < rows.end();) {
      const int64_t count =
          std::min(counts_[0] - row % counts_[0], rows.end() - row);
      Matrices matrices;
      for (size_t i = 0; i < kCount; ++i) {
        matrices[i] = RowsAt(operands_[i], row, count);
        if (!by_columns) continue;
        const Part cols = thread.PartOf(operands_[i].cols, kLineFloats);
        matrices[i] = matrices[i].Cols(cols.first, cols.count);
      }
      NARROWMM_RETURN_IF_ERROR(body(matrices));
      row += count;
    }
    return absl::OkStatus();
  }

 private:
  struct Operand {
    float* data;
    int64_t cols;
    std::array<int64_t, kAxes> strides = {};
  };

  MatrixView<float> RowsAt(const Operand& operand, int64_t row,
                           int64_t count) const {
    float* data = operand.data;
    for (int axis = 0; row > 0; row /= counts_[axis++]) {
      data += row % counts_[axis] * operand.strides[axis];
    }
    return {data, count, operand.cols,
            std::max(operand.strides[0], operand.cols)};
  }

  Kind kind_;
  std::array<Operand, kCount> operands_ = {};
  std::array<int64_t, kAxes> counts_ = {1, 1, 1, 1};
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_OPS_ROW_WALK_H_
