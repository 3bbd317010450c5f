#include "narrowmm/llama_cpp/activations.h"

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "narrowmm/base/buffer.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/runtime/status.h"
#include "narrowmm/llama_cpp/host.h"

namespace narrowmm::llama_cpp {
namespace {

constexpr int64_t kBlock = 32;

// Each of several threads quantizes fewer rows than this for itself, in less
// time than two barriers take.
constexpr int64_t kLeastSharedRows = 4;

// The codes and scales of `x`, in memory of Bytes(x).
class Codes {
 public:
  static size_t Bytes(MatrixView<const float> x) {
    return ScaleBytes(x) + x.rows() * x.cols();
  }

  Codes(MatrixView<const float> x, std::byte* memory)
      : x_(x),
        scales_(reinterpret_cast<float*>(memory), x.rows(), Blocks(x)),
        codes_(reinterpret_cast<int8_t*>(memory + ScaleBytes(x)), x.rows(),
               x.cols()) {}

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
  static int64_t Blocks(MatrixView<const float> x) {
    return internal::CeilDiv(x.cols(), kBlock);
  }
  static size_t ScaleBytes(MatrixView<const float> x) {
    return internal::RoundUp(x.rows() * Blocks(x) * int64_t{sizeof(float)},
                             internal::kCacheLine);
  }

  MatrixView<const float> x_;
  MatrixView<float> scales_;
  MatrixView<int8_t> codes_;
};

// What thread 0 tells the others.
struct Notice {
  std::byte* memory;
  bool is_filled;
};
static_assert(sizeof(Notice) <= kNoticeBytes);

// Whose codes a thread 0 has.
struct Held {
  const ggml_tensor* activations;
  const ggml_tensor* first_product;
};

thread_local Held held;

absl::StatusOr<Notice> Decide(const ggml_tensor& product, size_t bytes) {
  thread_local internal::Buffer memory;
  // If the first product comes again, so has the graph, on its old plan.
  if (held.activations == product.src[1] && held.first_product != &product) {
    return Notice{memory.data(), true};
  }
  NARROWMM_RETURN_IF_ERROR(memory.Reserve(bytes));
  held = {product.src[1], &product};
  return Notice{memory.data(), false};
}

}  // namespace

absl::StatusOr<QuantizedActivations> ShareActivations(
    const ggml_compute_params& params, const ggml_tensor& product,
    MatrixView<const float> x) {
  if (params.nth > 1 && x.rows() < kLeastSharedRows) return QuantizeAlone(x);
  if (params.ith == 0) {
    NARROWMM_ASSIGN_OR_RETURN(const Notice notice,
                              Decide(product, Codes::Bytes(x)));
    std::memcpy(params.wdata, &notice, sizeof(notice));
  }
  GetHost().barrier(params.threadpool);
  const auto notice = internal::LoadUnaligned<Notice>(params.wdata);
  const Codes codes(x, notice.memory);
  if (!notice.is_filled) {
    NARROWMM_RETURN_IF_ERROR(codes.Fill(params.ith, params.nth));
    GetHost().barrier(params.threadpool);
  }
  return codes.View();
}

absl::StatusOr<QuantizedActivations> QuantizeAlone(MatrixView<const float> x) {
  thread_local internal::Buffer memory;
  NARROWMM_RETURN_IF_ERROR(memory.Reserve(Codes::Bytes(x)));
  const Codes codes(x, memory.data());
  NARROWMM_RETURN_IF_ERROR(codes.Fill(0, 1));
  return codes.View();
}

void ForgetActivations() { held = {}; }

void ForgetActivationsChangedBy(const ggml_tensor& node) {
  if (held.activations != nullptr &&
      &RootOf(node) == &RootOf(*held.activations)) {
    held = {};
  }
}

}  // namespace narrowmm::llama_cpp
