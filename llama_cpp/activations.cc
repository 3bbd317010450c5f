#include "narrowmm/llama_cpp/activations.h"

#include <cstddef>
#include <cstdint>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/sizes.h"
#include "narrowmm/llama_cpp/threads.h"

namespace narrowmm::llama_cpp {
namespace {

constexpr int64_t kBlock = 32;

// Each of several threads quantizes fewer rows than this for itself, in less
// time than a barrier takes.
constexpr int64_t kLeastSharedRows = 4;

int64_t Blocks(int64_t cols) { return CeilDiv(cols, kBlock); }

size_t ScaleBytes(int64_t rows, int64_t cols) {
  return RoundUp(rows * Blocks(cols) * int64_t{sizeof(float)}, kCacheLine);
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
  return ScaleBytes(rows, cols) + RoundUp(rows * cols, kCacheLine);
}

absl::StatusOr<QuantizedActivations> QuantizeTogether(
    const ggml_compute_params& params, MatrixView<const float> x) {
  if (params.nth > 1 && x.rows() < kLeastSharedRows) return QuantizeAlone(x);
  const Codes codes(x, static_cast<std::byte*>(params.wdata));
  NARROWMM_RETURN_IF_ERROR(codes.Fill(params.ith, params.nth));
  Barrier(params);
  return codes.View();
}

absl::StatusOr<QuantizedActivations> QuantizeAlone(MatrixView<const float> x) {
  struct alignas(kCacheLine) Line {
    std::byte bytes[kCacheLine];
  };
  thread_local std::vector<Line> memory;
  const size_t lines = CodesBytes(x.rows(), x.cols()) / kCacheLine;
  if (memory.size() < lines) memory.resize(lines);
  const Codes codes(x, reinterpret_cast<std::byte*>(memory.data()));
  NARROWMM_RETURN_IF_ERROR(codes.Fill(0, 1));
  return codes.View();
}

}  // namespace narrowmm::llama_cpp
