// numpy arrays as the C interface's arguments. The package's Python
// code has given each array a layout that fits, and keeps it alive.

#ifndef NARROWMM_PYTHON_CORE_CASTERS_H_
#define NARROWMM_PYTHON_CORE_CASTERS_H_

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/types/span.h"
#include "nanobind/nanobind.h"
#include "nanobind/ndarray.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/tuple.h"
#include "nanobind/stl/vector.h"
#include "narrowmm/c/narrowmm.h"

namespace narrowmm::python {

namespace nb = nanobind;

using Array = nb::ndarray<nb::ro, nb::device::cpu>;

// 0 for a type that no function takes. numpy has no bf16, so uint16 stands in.
narrowmm_type TypeOf(const Array& array);

// This and SpanOf take None too, for an argument that is left out.
std::optional<narrowmm_matrix> MatrixOf(nb::handle object);
// From tokens x heads x head size.
std::optional<narrowmm_kv_rows> KvRowsOf(nb::handle object);

template <typename T>
std::optional<absl::Span<const T>> SpanOf(nb::handle object) {
  if (object.is_none()) return absl::Span<const T>();
  nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu> array;
  if (!nb::try_cast(object, array, /*convert=*/false)) return std::nullopt;
  return absl::Span<const T>(array.data(), array.size());
}

// What destroys each kind of handle.
template <typename Handle>
inline constexpr void (*kDestroy)(Handle*) = nullptr;
template <>
inline constexpr auto kDestroy<narrowmm_encoder> = narrowmm_encoder_destroy;
template <>
inline constexpr auto kDestroy<narrowmm_experts> = narrowmm_experts_destroy;
template <>
inline constexpr auto kDestroy<narrowmm_file> = narrowmm_file_destroy;
template <>
inline constexpr auto kDestroy<narrowmm_kv_cache> = narrowmm_kv_cache_destroy;
template <>
inline constexpr auto kDestroy<narrowmm_sparse> = narrowmm_sparse_destroy;
template <>
inline constexpr auto kDestroy<narrowmm_weights> = narrowmm_weights_destroy;

// A handle that Python owns.
template <typename Handle>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept
      : handle_(std::exchange(other.handle_, nullptr)) {}
  Owned& operator=(Owned&& other) = delete;
  ~Owned() { kDestroy<Handle>(handle_); }

  Handle** out() { return &handle_; }
  // NOLINTNEXTLINE(*-explicit-constructor): it stands wherever the handle does.
  operator Handle*() const { return handle_; }

 private:
  Handle* handle_ = nullptr;
};

template <typename T, std::optional<T> (*kConvert)(nb::handle)>
struct Caster {
  // NOLINTBEGIN(readability-identifier-naming): these are nanobind's names.
  using Value = T;
  static constexpr auto Name = nb::detail::const_name("numpy.ndarray");
  template <typename Wanted>
  using Cast = T;
  template <typename Wanted>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(nb::handle object, uint32_t /*flags*/,
                   nb::detail::cleanup_list* /*cleanup*/) noexcept {
    const std::optional<T> converted = kConvert(object);
    value = converted.value_or(T());
    return converted.has_value();
  }
  // NOLINTEND(readability-identifier-naming)

  explicit operator T() const { return value; }

  T value = {};
};

}  // namespace narrowmm::python

template <>
struct nanobind::detail::type_caster<narrowmm_matrix>
    : narrowmm::python::Caster<narrowmm_matrix, narrowmm::python::MatrixOf> {};
template <>
struct nanobind::detail::type_caster<narrowmm_kv_rows>
    : narrowmm::python::Caster<narrowmm_kv_rows, narrowmm::python::KvRowsOf> {};
template <typename T>
struct nanobind::detail::type_caster<absl::Span<const T>>
    : narrowmm::python::Caster<absl::Span<const T>,
                               narrowmm::python::SpanOf<T>> {};

#endif  // NARROWMM_PYTHON_CORE_CASTERS_H_
