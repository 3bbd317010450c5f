// Sparse matrices and their products.

#include <cstdint>
#include <optional>
#include <tuple>

#include "narrowmm/python/core/calls.h"

namespace narrowmm::python {
namespace {

using Sparse = Owned<narrowmm_sparse>;

// The number of columns, then the offsets and the columns as one row each, and
// the values.
using Csr = std::tuple<int64_t, Matrix, Matrix, Floats>;

narrowmm_csr IndicesOf(const Csr& csr, size_t entries) {
  const auto& [cols, offsets, columns, values] = csr;
  if (offsets.type != columns.type || offsets.rows != 1 || offsets.cols < 1 ||
      columns.rows != 1 || static_cast<size_t>(columns.cols) != entries) {
    throw nb::value_error("the arrays of the sparse matrix do not agree");
  }
  return {offsets.cols - 1, cols,          offsets.type, offsets.data,
          columns.data,     values.data(), entries};
}

narrowmm_csr OperandOf(const Csr& csr) {
  return IndicesOf(csr, std::get<Floats>(csr).size());
}

const narrowmm_sparse* OperandOf(const Sparse& sparse) { return sparse; }

template <auto kMultiply, typename A>
void DefineProduct(nb::module_& module, const char* name) {
  Define(
      module, name,
      [](const A& a, Matrix b, Matrix c, Floats bias, std::optional<float> min,
         std::optional<float> max, bool accumulate) {
        const narrowmm_spmm_options options = {sizeof(options), PointerTo(min),
                                               PointerTo(max),  bias.data(),
                                               bias.size(),     accumulate};
        const auto operand = OperandOf(a);
        Run([&](auto* context) {
          return kMultiply(operand, b, c, &options, context);
        });
      });
}

template <auto kMake>
void DefineFromBytes(nb::module_& module, const char* name) {
  Define(module, name, [](Bytes bytes) {
    return Create<narrowmm_sparse>(
        [&](auto*, auto** out) { return kMake(BytesOf(bytes), out); });
  });
}

}  // namespace

void DefineSparse(nb::module_& module) {
  const nb::class_<Sparse> sparse_class(module, "Sparse");
  Define(module, "sparse_from_csr", [](const Csr& csr) {
    const narrowmm_csr operand = OperandOf(csr);
    return Create<narrowmm_sparse>([&](auto*, auto** out) {
      return narrowmm_sparse_from_csr(operand, out);
    });
  });
  Define(module, "sparse_from_narrow_csr",
         [](const Csr& csr, Matrix values, Matrix scales) {
           const narrowmm_csr operand = IndicesOf(csr, values.cols);
           return Create<narrowmm_sparse>([&](auto*, auto** out) {
             return narrowmm_sparse_from_narrow_csr(operand, values, scales,
                                                    out);
           });
         });
  Define(module, "sparse_as", [](const Sparse& sparse, narrowmm_type type) {
    return Create<narrowmm_sparse>([&](auto*, auto** out) {
      return narrowmm_sparse_as(sparse, type, out);
    });
  });
  Define(module, "sparse_from_dense", [](Matrix dense) {
    return Create<narrowmm_sparse>([&](auto*, auto** out) {
      return narrowmm_sparse_from_dense(dense, out);
    });
  });
  DefineFromBytes<narrowmm_sparse_from_text>(module, "sparse_from_text");
  DefineFromBytes<narrowmm_sparse_view>(module, "sparse_view");
  Define(module, "sparse_bytes", [](const Sparse& sparse, nb::handle owner) {
    return ViewOf(narrowmm_sparse_bytes(sparse), owner);
  });
  Define(module, "sparse_describe", [](const Sparse& sparse) {
    return std::tuple(
        narrowmm_sparse_rows(sparse), narrowmm_sparse_cols(sparse),
        narrowmm_sparse_entries(sparse), narrowmm_sparse_type(sparse));
  });
  DefineProduct<narrowmm_spmm, Sparse>(module, "spmm");
  DefineProduct<narrowmm_spmm_csr, Csr>(module, "spmm_csr");
}

}  // namespace narrowmm::python
