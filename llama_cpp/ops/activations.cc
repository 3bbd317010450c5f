#include "narrowmm/llama_cpp/ops/activations.h"

#include <cstddef>
#include <cstdint>
#include <vector>

#include "narrowmm/llama_cpp/sizes.h"

namespace narrowmm::llama_cpp {
namespace {

constexpr int64_t kBlock = 32;

int64_t Blocks(int64_t cols) { return CeilDiv(cols, kBlock); }

size_t ScaleBytes(MatrixView<const float> x) {
  return RoundUp(x.rows() * Blocks(x.cols()) * int64_t{sizeof(float)},
                 kCacheLine);
}

std::byte* OwnMemory(size_t bytes) {
  struct alignas(kCacheLine) Line {
    std::byte bytes[kCacheLine];
  };
  thread_local std::vector<Line> memory;
  if (memory.size() < bytes / kCacheLine) memory.resize(bytes / kCacheLine);
  return reinterpret_cast<std::byte*>(memory.data());
}

}  // namespace

size_t Codes::BytesFor(MatrixView<const float> x) {
  return ScaleBytes(x) + RoundUp(x.rows() * x.cols(), kCacheLine);
}

Codes::Codes(MatrixView<const float> x, std::byte* memory)
    : x_(x),
      scales_(reinterpret_cast<float*>(memory), x.rows(), Blocks(x.cols())),
      codes_(reinterpret_cast<int8_t*>(memory + ScaleBytes(x)), x.rows(),
             x.cols()) {}

Codes::Codes(MatrixView<const float> x) : Codes(x, OwnMemory(BytesFor(x))) {}

absl::Status Codes::Fill(Part rows) const {
  return QuantizeBlocks(x_.Rows(rows.first, rows.count), kBlock,
                        codes_.Rows(rows.first, rows.count),
                        scales_.Rows(rows.first, rows.count), {}, OwnContext());
}

absl::StatusOr<QuantizedActivations> Codes::View() const {
  return QuantizedActivations::View(codes_, kBlock, scales_);
}

}  // namespace narrowmm::llama_cpp
