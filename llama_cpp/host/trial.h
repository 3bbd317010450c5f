// One small graph, for ggml or for the plug-in to compute.

#ifndef NARROWMM_LLAMA_CPP_HOST_TRIAL_H_
#define NARROWMM_LLAMA_CPP_HOST_TRIAL_H_

#include <array>
#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "narrowmm/llama_cpp/host/layout.h"

namespace narrowmm::llama_cpp {

class Trial {
 public:
  using Shape = std::array<int64_t, 4>;
  using Build = absl::FunctionRef<ggml_tensor*(Trial&)>;

  // Whether both give the F32 result that `build` returns, to within that
  // relative L2 error.
  static bool Agree(Build build, double tolerance);

  // NOLINTNEXTLINE(*-explicit-constructor): operations are made in it.
  operator ggml_context*() const { return context_.get(); }

  // With values from `low` to 1, which are the same for both sides.
  ggml_tensor* Values(const Shape& shape, absl::string_view type = "F32",
                      float low = -1);
  // The same, which the plug-in packs.
  ggml_tensor* Weights(const Shape& shape, absl::string_view type);
  // Of I32 or I64: `start`, and so on down to 0, again and again.
  ggml_tensor* Indices(const Shape& shape, int start,
                       absl::string_view type = "I32");

 private:
  template <typename T>
  using Owned = std::unique_ptr<T, void (*)(T*)>;

  explicit Trial(bool is_ours);

  ggml_tensor* New(const Shape& shape, absl::string_view type);
  // Nothing, if it cannot be computed.
  std::vector<float> Run(ggml_tensor* result);

  bool is_ours_;
  Owned<ggml_context> context_;
  std::vector<Owned<ggml_backend_buffer>> buffers_;
  std::minstd_rand random_;
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_TRIAL_H_
