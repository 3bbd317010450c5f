#include "narrowmm/llama_cpp/activations.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/buffer.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/llama_cpp/host.h"

namespace narrowmm::llama_cpp {
namespace {

constexpr int64_t kBlock = 32;

// Each of several threads quantizes fewer rows than this for itself, in less
// time than a barrier takes.
constexpr int64_t kLeastSharedRows = 4;

int64_t Blocks(int64_t cols) { return internal::CeilDiv(cols, kBlock); }

size_t ScaleBytes(int64_t rows, int64_t cols) {
  return internal::RoundUp(rows * Blocks(cols) * int64_t{sizeof(float)},
                           internal::kCacheLine);
}

// The codes and scales of `x`, in memory of CodesBytes.
class Codes {
 public:
  Codes(MatrixView<const float> x, std::byte* memory)
      : x_(x),
        scales_(reinterpret_cast<float*>(memory), x.rows(), Blocks(x.cols())),
        codes_(
            reinterpret_cast<int8_t*>(memory + ScaleBytes(x.rows(), x.cols())),
            x.rows(), x.cols()) {}

  // Writes that part of the rows.
  absl::Status Fill(int part, int parts) const {
    const int64_t first = x_.rows() * part / parts;
    const int64_t count = x_.rows() * (part + 1) / parts - first;
    return QuantizeBlocks(x_.Rows(first, count), kBlock,
                          codes_.Rows(first, count),
                          scales_.Rows(first, count));
  }

  absl::StatusOr<QuantizedActivations> View() const {
    return QuantizedActivations::View(codes_, kBlock, scales_);
  }

 private:
  MatrixView<const float> x_;
  MatrixView<float> scales_;
  MatrixView<int8_t> codes_;
};

}  // namespace

size_t CodesBytes(int64_t rows, int64_t cols) {
  return ScaleBytes(rows, cols) +
         internal::RoundUp(rows * cols, internal::kCacheLine);
}

absl::StatusOr<QuantizedActivations> QuantizeTogether(
    const ggml_compute_params& params, MatrixView<const float> x) {
  if (params.nth > 1 && x.rows() < kLeastSharedRows) return QuantizeAlone(x);
  const Codes codes(x, static_cast<std::byte*>(params.wdata));
  NARROWMM_RETURN_IF_ERROR(codes.Fill(params.ith, params.nth));
  GetHost().barrier(params.threadpool);
  return codes.View();
}

absl::StatusOr<QuantizedActivations> QuantizeAlone(MatrixView<const float> x) {
  thread_local internal::Buffer memory;
  NARROWMM_RETURN_IF_ERROR(memory.Reserve(CodesBytes(x.rows(), x.cols())));
  const Codes codes(x, memory.data());
  NARROWMM_RETURN_IF_ERROR(codes.Fill(0, 1));
  return codes.View();
}

}  // namespace narrowmm::llama_cpp
