// For tests that call the C interface.

#ifndef NARROWMM_TESTING_C_SUPPORT_H_
#define NARROWMM_TESTING_C_SUPPORT_H_

#include <cstdint>
#include <memory>

#include "absl/strings/string_view.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/c/narrowmm.h"
#include "narrowmm/testing/guarded.h"

namespace narrowmm::test {

// A handle that goes with its last copy.
template <typename Handle>
class Owned {
 public:
  Handle** out() { return handle_.get(); }
  // NOLINTNEXTLINE(*-explicit-constructor): it stands wherever the handle does.
  operator Handle*() const { return *handle_; }

 private:
  static void Destroy(narrowmm_context* h) { narrowmm_context_destroy(h); }
  static void Destroy(narrowmm_encoder* h) { narrowmm_encoder_destroy(h); }
  static void Destroy(narrowmm_executor* h) { narrowmm_executor_destroy(h); }
  static void Destroy(narrowmm_experts* h) { narrowmm_experts_destroy(h); }
  static void Destroy(narrowmm_file* h) { narrowmm_file_destroy(h); }
  static void Destroy(narrowmm_kv_cache* h) { narrowmm_kv_cache_destroy(h); }
  static void Destroy(narrowmm_sparse* h) { narrowmm_sparse_destroy(h); }
  static void Destroy(narrowmm_weights* h) { narrowmm_weights_destroy(h); }

  std::shared_ptr<Handle*> handle_{new Handle*(), [](Handle** handle) {
                                     Destroy(*handle);
                                     delete handle;
                                   }};
};

// Default options.
template <typename Options>
Options Sized() {
  Options options = {};
  options.size = sizeof(options);
  return options;
}

constexpr narrowmm_type TypeOf(const float*) { return NARROWMM_F32; }
constexpr narrowmm_type TypeOf(const Float16*) { return NARROWMM_F16; }
constexpr narrowmm_type TypeOf(const BFloat16*) { return NARROWMM_BF16; }
constexpr narrowmm_type TypeOf(const int8_t*) { return NARROWMM_I8; }
constexpr narrowmm_type TypeOf(const uint8_t*) { return NARROWMM_U8; }
constexpr narrowmm_type TypeOf(const int16_t*) { return NARROWMM_I16; }
constexpr narrowmm_type TypeOf(const int32_t*) { return NARROWMM_I32; }
constexpr narrowmm_type TypeOf(const int64_t*) { return NARROWMM_I64; }

template <typename T>
narrowmm_matrix MatrixOf(MatrixView<T> view) {
  return {view.data(), TypeOf(view.data()), view.rows(), view.cols(),
          view.stride()};
}

template <typename T>
narrowmm_matrix MatrixOf(const Matrix<T>& matrix) {
  return MatrixOf(matrix.view());
}

inline narrowmm_bytes BytesOf(absl::string_view text) {
  return {text.data(), text.size()};
}

inline absl::string_view TextOf(narrowmm_bytes bytes) {
  return {static_cast<const char*>(bytes.data), bytes.size};
}

}  // namespace narrowmm::test

#define ASSERT_C_OK(...) \
  ASSERT_EQ((__VA_ARGS__), NARROWMM_OK) << narrowmm_last_error()

#endif  // NARROWMM_TESTING_C_SUPPORT_H_
