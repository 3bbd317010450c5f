#include <cstddef>
#include <cstdint>
#include <vector>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/import_options.h"
#include "narrowmm/c/open_files.h"
#include "narrowmm/c/operands.h"
#include "narrowmm/formats/importer.h"
#include "narrowmm/formats/matmul_nbits.h"

namespace narrowmm::c {
namespace {

// Returns use(the tensor, the options), as the C++ interface has them.
template <typename Use>
auto WithTensor(const narrowmm_tensor& tensor,
                const narrowmm_import_options* options, const Use& use)
    -> decltype(use(Tensor(), ImportOptions())) {
  NARROWMM_ASSIGN_OR_RETURN(const ImportOptions given,
                            ReadImportOptions(options));
  NARROWMM_RETURN_IF_ERROR(NotNull("the tensor's type", tensor.type));
  NARROWMM_ASSIGN_OR_RETURN(
      const auto shape,
      SpanOf("the tensor's shape", tensor.shape, tensor.dimensions));
  NARROWMM_ASSIGN_OR_RETURN(const auto data, TextOf(tensor.data));
  Tensor own = {tensor.name != nullptr ? tensor.name : "",
                tensor.type,
                {shape.begin(), shape.end()},
                tensor.column_major != 0,
                data};
  Recognize(own);
  return use(own, given);
}

}  // namespace

extern "C" {

narrowmm_status narrowmm_weights_import(narrowmm_tensor tensor,
                                        const narrowmm_import_options* options,
                                        narrowmm_context* context,
                                        narrowmm_weights** weights) {
  return Create(weights, [&] {
    return WithTensor(tensor, options, [&](const auto&... arguments) {
      return DenseWeights::ImportWith(arguments..., ValueOf(context));
    });
  });
}

narrowmm_status narrowmm_experts_import(narrowmm_tensor tensor,
                                        const narrowmm_import_options* options,
                                        narrowmm_context* context,
                                        narrowmm_experts** experts) {
  return Create(experts, [&] {
    return WithTensor(tensor, options, [&](const auto&... arguments) {
      return DenseWeights::ImportExperts(arguments..., ValueOf(context));
    });
  });
}

narrowmm_status narrowmm_import_packed_bytes(
    narrowmm_tensor tensor, const narrowmm_import_options* options,
    size_t* bytes) {
  return Store("bytes", bytes, [&]() -> absl::StatusOr<size_t> {
    NARROWMM_ASSIGN_OR_RETURN(const Importer importer,
                              WithTensor(tensor, options, Importer::For));
    return importer.packed_bytes();
  });
}

narrowmm_status narrowmm_import_channels(narrowmm_tensor tensor,
                                         narrowmm_channels channels,
                                         void* packed, size_t packed_bytes,
                                         const narrowmm_import_options* options,
                                         narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const Importer importer,
                              WithTensor(tensor, options, Importer::For));
    NARROWMM_ASSIGN_OR_RETURN(const auto source, TextOf(tensor.data));
    NARROWMM_ASSIGN_OR_RETURN(
        const auto to,
        SpanOf("packed", static_cast<char*>(packed), packed_bytes));
    return importer.Pack(source, {channels.first, channels.count}, to,
                         ValueOf(context));
  });
}

narrowmm_status narrowmm_weights_import_matmul_nbits(
    int64_t n, int64_t k, int64_t block_size, narrowmm_matrix b,
    narrowmm_matrix scales, narrowmm_matrix zero_points,
    narrowmm_weights** weights) {
  return Create(weights, [&]() -> absl::StatusOr<DenseWeights> {
    MatMulNBits node = {n, k, block_size, {}, {}, {}, {}};
    NARROWMM_ASSIGN_OR_RETURN(node.b, ElementsOf<const uint8_t>("b", b));
    if (scales.type == NARROWMM_F16) {
      NARROWMM_ASSIGN_OR_RETURN(node.half_scales,
                                ElementsOf<const Float16>("scales", scales));
    } else {
      NARROWMM_ASSIGN_OR_RETURN(node.scales,
                                ElementsOf<const float>("scales", scales));
    }
    if (zero_points.type == NARROWMM_U8) {
      NARROWMM_ASSIGN_OR_RETURN(
          node.packed_zero_points,
          ElementsOf<const uint8_t>("zero_points", zero_points));
    } else if (zero_points.type == NARROWMM_F16) {
      NARROWMM_ASSIGN_OR_RETURN(
          node.half_zero_points,
          ElementsOf<const Float16>("zero_points", zero_points));
    } else {
      NARROWMM_ASSIGN_OR_RETURN(
          node.float_zero_points,
          ElementsOf<const float>("zero_points", zero_points));
    }
    return DenseWeights::From(ImportMatMulNBits(node));
  });
}

}  // extern "C"
}  // namespace narrowmm::c
