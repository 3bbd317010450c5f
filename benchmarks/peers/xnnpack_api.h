// What we call of the XNNPACK in ExecuTorch 1.6.0, whose package exports these
// functions without a header. The enumerations' values change between versions.

#ifndef NARROWMM_BENCHMARKS_PEERS_XNNPACK_API_H_
#define NARROWMM_BENCHMARKS_PEERS_XNNPACK_API_H_

#include <cstddef>
#include <cstdint>

namespace narrowmm::peers::xnn {

struct Graph;
struct Operator;
struct Pool;
struct Runtime;

using Id = uint32_t;
constexpr Id kNoId = UINT32_MAX;

enum class Status { kSuccess = 0 };
enum class Unary { kConvert = 5 };
enum class Reduction { kSum = 0 };
enum class Type {
  kF32 = 1,
  kF16 = 2,
  kInt8 = 3,
  kInt8ByChannel = 6,
  kDynamicInt8 = 9,
  kInt4ByBlock = 12,
};
enum class Role : uint32_t { kInternal = 0, kInput = 1, kOutput = 2 };

struct Binding {
  Id id;
  void* data;
};

struct Quantization {
  int32_t zero_point;
  float scale;
};

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Pool* pthreadpool_create(size_t threads);
Status xnn_initialize(const void* allocator);

Status xnn_create_subgraph(uint32_t external_ids, uint32_t flags,
                           Graph** graph);
Status xnn_define_tensor_value(Graph* graph, Type type, size_t rank,
                               const size_t* shape, const void* data,
                               Id external_id, Role role, Id* id);
Status xnn_define_dynamically_quantized_tensor_value(
    Graph* graph, Type type, size_t rank, size_t axes_per_scale,
    const size_t* shape, Id external_id, Role role, Id* id);
Status xnn_define_channelwise_quantized_tensor_value(
    Graph* graph, Type type, const float* scales, size_t rank,
    size_t channel_axis, const size_t* shape, const void* data, Id external_id,
    Role role, Id* id);
Status xnn_define_blockwise_quantized_tensor_value(
    Graph* graph, Type type, int32_t zero_point, const uint16_t* bf16_scales,
    size_t rank, size_t channel_axis, size_t block, const size_t* shape,
    const void* data, Id external_id, Role role, Id* id);
Status xnn_define_unary(Graph* graph, Unary kind, const void* parameters,
                        Id from, Id to, uint32_t flags);
Status xnn_define_fully_connected(Graph* graph, float min, float max, Id from,
                                  Id weights, Id bias, Id to, uint32_t flags);
Status xnn_define_static_reduce(Graph* graph, Reduction kind, size_t axis_count,
                                const size_t* axes, Id from, Id to,
                                uint32_t flags);

Status xnn_create_runtime_v2(Graph* graph, Pool* pool, uint32_t flags,
                             Runtime** runtime);
Status xnn_reshape_runtime(Runtime* runtime);
Status xnn_setup_runtime_v2(Runtime* runtime, size_t count,
                            const Binding* bindings);
Status xnn_invoke_runtime(Runtime* runtime);

Status xnn_create_unary_elementwise_nc(Unary kind, Type from, Type to,
                                       const void* parameters,
                                       const void* table,
                                       const Quantization* from_quantization,
                                       const Quantization* to_quantization,
                                       uint32_t flags, Operator** op);
Status xnn_reshape_unary_elementwise_nc(Operator* op, size_t rows, size_t cols,
                                        size_t from_stride, size_t to_stride,
                                        Pool* pool);
Status xnn_setup_unary_elementwise_nc(Operator* op, const void* from, void* to);
Status xnn_run_operator(Operator* op, Pool* pool);

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace narrowmm::peers::xnn

#endif  // NARROWMM_BENCHMARKS_PEERS_XNNPACK_API_H_
