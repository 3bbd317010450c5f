#include "narrowmm/spmm/spmm.h"

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/operands.h"
#include "narrowmm/formats/sparse.h"

namespace narrowmm::c {
namespace {

using Made = absl::StatusOr<SparseWeights>;

template <typename Index, typename Value>
absl::StatusOr<CsrView<Index, Value>> CsrOf(const narrowmm_csr& csr,
                                            const Value* values) {
  NARROWMM_RETURN_IF_ERROR(internal::CheckSizes("the matrix", csr.rows, 1));
  CsrView<Index, Value> view = {csr.rows, csr.cols, {}, {}, {}};
  NARROWMM_ASSIGN_OR_RETURN(
      view.offsets,
      SpanOf("offsets", static_cast<const Index*>(csr.offsets), csr.rows + 1));
  NARROWMM_ASSIGN_OR_RETURN(
      view.columns,
      SpanOf("columns", static_cast<const Index*>(csr.columns), csr.entries));
  NARROWMM_ASSIGN_OR_RETURN(view.values, SpanOf("values", values, csr.entries));
  return view;
}

template <typename Value, typename Use>
auto WithCsr(const narrowmm_csr& csr, const Value* values, const Use& use)
    -> decltype(use(CsrView<int32_t, Value>())) {
  if (csr.index_type == NARROWMM_I32) {
    NARROWMM_ASSIGN_OR_RETURN(const auto view, CsrOf<int32_t>(csr, values));
    return use(view);
  }
  if (csr.index_type == NARROWMM_I64) {
    NARROWMM_ASSIGN_OR_RETURN(const auto view, CsrOf<int64_t>(csr, values));
    return use(view);
  }
  return WrongType("an index", csr.index_type, {NARROWMM_I32, NARROWMM_I64});
}

template <typename Sparse>
absl::Status Multiply(const Sparse& a, const narrowmm_matrix& b,
                      const narrowmm_matrix& c,
                      const narrowmm_spmm_options* options,
                      narrowmm_context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const auto in, ViewOf<const float>("b", b));
  NARROWMM_ASSIGN_OR_RETURN(const auto out, ViewOf<float>("c", c));
  NARROWMM_ASSIGN_OR_RETURN(const auto given, ReadOptions(options));
  SparseOptions own;
  own.accumulate = given.accumulate != 0;
  own.min = ValueOr(given.min, own.min);
  own.max = ValueOr(given.max, own.max);
  NARROWMM_ASSIGN_OR_RETURN(own.bias, BiasOf(given));
  return MatMul(a, in, out, own, ValueOf(context));
}

}  // namespace

extern "C" {

narrowmm_status narrowmm_sparse_from_csr(narrowmm_csr csr,
                                         narrowmm_sparse** sparse) {
  return Create(sparse, [&] {
    return WithCsr(csr, csr.values, [](const auto& view) {
      return SparseWeights::FromCsr(view);
    });
  });
}

narrowmm_status narrowmm_sparse_from_triples(int64_t rows, int64_t cols,
                                             const narrowmm_triple* triples,
                                             size_t count,
                                             narrowmm_sparse** sparse) {
  static_assert(sizeof(narrowmm_triple) == sizeof(Triple) &&
                offsetof(narrowmm_triple, col) == offsetof(Triple, col) &&
                offsetof(narrowmm_triple, value) == offsetof(Triple, value));
  return Create(sparse, [&]() -> Made {
    NARROWMM_ASSIGN_OR_RETURN(
        const auto list,
        SpanOf("triples", reinterpret_cast<const Triple*>(triples), count));
    return SparseWeights::FromTriples(rows, cols, list);
  });
}

narrowmm_status narrowmm_sparse_from_dense(narrowmm_matrix dense,
                                           narrowmm_sparse** sparse) {
  return Create(sparse, [&] {
    return WithView<const float>("dense", dense, SparseWeights::FromDense);
  });
}

narrowmm_status narrowmm_sparse_from_text(narrowmm_bytes text,
                                          narrowmm_sparse** sparse) {
  return Create(sparse, [&]() -> Made {
    NARROWMM_ASSIGN_OR_RETURN(const auto characters, TextOf(text));
    NARROWMM_ASSIGN_OR_RETURN(const SparseFile file, ParseSparse(characters));
    return SparseWeights::FromTriples(file.rows(), file.cols(), file.triples());
  });
}

narrowmm_status narrowmm_sparse_from_narrow_csr(narrowmm_csr csr,
                                                narrowmm_matrix values,
                                                narrowmm_matrix scales,
                                                narrowmm_sparse** sparse) {
  return Create(sparse, [&]() -> Made {
    NARROWMM_ASSIGN_OR_RETURN(const auto row_scales,
                              ElementsOf<const float>("scales", scales));
    return WithView<const Float16, const BFloat16, const int8_t>(
        "values", values, [&](auto typed) -> Made {
          using Value = std::remove_pointer_t<decltype(typed.data())>;
          NARROWMM_ASSIGN_OR_RETURN(const auto list,
                                    ElementsOf<Value>("values", values));
          if (list.size() != csr.entries) {
            return Invalid("there are ", list.size(), " values for ",
                           csr.entries, " entries");
          }
          return WithCsr(csr, list.data(), [&](const auto& view) {
            return SparseWeights::FromNarrowCsr(view, row_scales);
          });
        });
  });
}

static_assert(
    NARROWMM_F32 + static_cast<int>(ElementType::kFp16) == NARROWMM_F16 &&
    NARROWMM_F32 + static_cast<int>(ElementType::kBf16) == NARROWMM_BF16 &&
    NARROWMM_F32 + static_cast<int>(ElementType::kInt8) == NARROWMM_I8);

narrowmm_status narrowmm_sparse_as(const narrowmm_sparse* sparse,
                                   narrowmm_type type,
                                   narrowmm_sparse** rounded) {
  return Create(rounded, [&]() -> Made {
    NARROWMM_RETURN_IF_ERROR(NotNull("sparse", sparse));
    if (type < NARROWMM_F32 || type > NARROWMM_I8) {
      return WrongType(
          "a sparse value", type,
          {NARROWMM_F32, NARROWMM_F16, NARROWMM_BF16, NARROWMM_I8});
    }
    return sparse->value.As(static_cast<ElementType>(type - NARROWMM_F32));
  });
}

narrowmm_type narrowmm_sparse_type(const narrowmm_sparse* sparse) {
  return sparse != nullptr
             ? NARROWMM_F32 + static_cast<int>(sparse->value.type())
             : 0;
}

narrowmm_bytes narrowmm_sparse_bytes(const narrowmm_sparse* sparse) {
  return BytesOf(sparse != nullptr ? sparse->value.bytes()
                                   : absl::string_view());
}

narrowmm_status narrowmm_sparse_view(narrowmm_bytes bytes,
                                     narrowmm_sparse** sparse) {
  return Create(sparse, [&]() -> Made {
    NARROWMM_ASSIGN_OR_RETURN(const auto packed, TextOf(bytes));
    return SparseWeights::View(packed);
  });
}

int64_t narrowmm_sparse_rows(const narrowmm_sparse* sparse) {
  return sparse != nullptr ? sparse->value.rows() : 0;
}

int64_t narrowmm_sparse_cols(const narrowmm_sparse* sparse) {
  return sparse != nullptr ? sparse->value.cols() : 0;
}

int64_t narrowmm_sparse_entries(const narrowmm_sparse* sparse) {
  return sparse != nullptr ? sparse->value.entries() : 0;
}

void narrowmm_sparse_destroy(narrowmm_sparse* sparse) { delete sparse; }

narrowmm_status narrowmm_spmm(const narrowmm_sparse* a, narrowmm_matrix b,
                              narrowmm_matrix c,
                              const narrowmm_spmm_options* options,
                              narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("a", a));
    return Multiply(a->value, b, c, options, context);
  });
}

narrowmm_status narrowmm_spmm_csr(narrowmm_csr a, narrowmm_matrix b,
                                  narrowmm_matrix c,
                                  const narrowmm_spmm_options* options,
                                  narrowmm_context* context) {
  return Guard([&] {
    return WithCsr(a, a.values, [&](const auto& view) {
      return Multiply(view, b, c, options, context);
    });
  });
}

narrowmm_status narrowmm_spmm_scratch_bytes(int64_t cols,
                                            const narrowmm_sparse* a,
                                            const narrowmm_context* context,
                                            size_t* bytes) {
  return Store("bytes", bytes, [&]() -> absl::StatusOr<size_t> {
    NARROWMM_RETURN_IF_ERROR(NotNull("a", a));
    return ScratchBytes(cols, a->value, ValueOf(context));
  });
}

}  // extern "C"
}  // namespace narrowmm::c
