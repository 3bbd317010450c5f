// Graphs in a ggml that has loaded the plug-in.

#ifndef NARROWMM_LLAMA_CPP_TEST_GRAPH_H_
#define NARROWMM_LLAMA_CPP_TEST_GRAPH_H_

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "ggml-alloc.h"
#include "ggml-backend-impl.h"
#include "ggml-backend.h"
#include "ggml-cpp.h"
#include "ggml.h"
#include "gtest/gtest.h"
#include "narrowmm/testing/random.h"

// The tests also run on an older version, which lacks some features.
#define NARROWMM_NEWEST_GGML (GGML_BACKEND_API_VERSION >= 3)

namespace narrowmm::llama_cpp {

constexpr int64_t kK = 512;
constexpr int64_t kN = 104;

struct Loaded {
  Loaded() {
    cpu = ggml_backend_load(std::getenv("GGML_CPU"));
    if (cpu == nullptr || ggml_backend_load(std::getenv("PLUGIN")) == nullptr) {
      std::abort();
    }
    device = ggml_backend_reg_dev_get(cpu, 0);
    ours = *Find<ggml_backend_dev_get_extra_bufts_t>(
        "ggml_backend_dev_get_extra_bufts")(device);
  }

  template <typename Pointer>
  Pointer Find(const char* name) const {
    return reinterpret_cast<Pointer>(
        ggml_backend_reg_get_proc_address(cpu, name));
  }

  ggml_backend_reg_t cpu;
  ggml_backend_dev_t device;
  ggml_backend_buffer_type_t ours;
};

inline const Loaded& Ggml() {
  static const Loaded loaded;
  return loaded;
}

// Makes a graph's tensors, with the same values wherever its weights are.
class Graph {
 public:
  explicit Graph(ggml_backend_buffer_type_t weights_in)
      : weights_in_(weights_in) {}

  // NOLINTNEXTLINE(*-explicit-constructor): operations are made in it.
  operator ggml_context*() const { return nodes_.get(); }

  ggml_tensor* Weights(ggml_type type, int64_t matrices = 1,
                       const char* name = "") {
    ggml_tensor* const w = ggml_new_tensor_3d(*this, type, kK, kN, matrices);
    ggml_set_name(w, name);
    std::string data(ggml_nbytes(w), 0);
    const std::vector<float> importance(kK, 1);
    ggml_quantize_chunk(
        type, Gaussians(ggml_nelements(w)).data(), data.data(), 0,
        kN * matrices, kK,
        ggml_quantize_requires_imatrix(type) ? importance.data() : nullptr);
    Place(w, weights_in_);
    ggml_backend_tensor_set(w, data.data(), 0, data.size());
    is_packed_ = std::memcmp(w->data, data.data(), data.size()) != 0;
    return w;
  }

  ggml_tensor* Input(int64_t ne1, int64_t ne2 = 1, int64_t ne0 = kK) {
    ggml_tensor* const x =
        ggml_new_tensor_3d(*this, GGML_TYPE_F32, ne0, ne1, ne2);
    Place(x, ggml_backend_cpu_buffer_type());
    Redraw(x);
    return x;
  }

  // With value(i) as element i, or with Gaussians.
  ggml_tensor* Filled(ggml_type type, const std::array<int64_t, 4>& shape,
                      const std::function<float(int64_t)>& value = nullptr) {
    ggml_tensor* const x = ggml_new_tensor(*this, type, 4, shape.data());
    Place(x, ggml_backend_cpu_buffer_type());
    std::vector<float> values = Gaussians(ggml_nelements(x));
    for (size_t i = 0; value && i < values.size(); ++i) values[i] = value(i);
    ggml_quantize_chunk(type, values.data(), x->data, 0, ggml_nrows(x),
                        shape[0], nullptr);
    return x;
  }

  void Redraw(ggml_tensor* x) {
    ggml_backend_tensor_set(x, Gaussians(ggml_nelements(x)).data(), 0,
                            ggml_nbytes(x));
  }

  ggml_tensor* Indices(int64_t ne0, const std::vector<int32_t>& values) {
    ggml_tensor* const indices =
        ggml_new_tensor_2d(*this, GGML_TYPE_I32, ne0, values.size() / ne0);
    Place(indices, ggml_backend_cpu_buffer_type());
    ggml_backend_tensor_set(indices, values.data(), 0, ggml_nbytes(indices));
    return indices;
  }

  std::vector<float> Run(ggml_tensor* result, int threads) {
    EXPECT_EQ(
        ggml_backend_graph_compute(backend_.get(), Prepare(result, threads)),
        GGML_STATUS_SUCCESS);
    return ValuesOf(result);
  }

  // Puts `node` in the next graph, before what its result needs.
  void RunFirst(ggml_tensor* node) { first_ = node; }

  // ggml asks whether to abort after each node that it has run.
  int CountStages(ggml_tensor* result) {
    int stages = 0;
    Ggml().Find<ggml_backend_set_abort_callback_t>(
        "ggml_backend_set_abort_callback")(
        backend_.get(),
        [](void* count) {
          ++*static_cast<int*>(count);
          return false;
        },
        &stages);
    Run(result, 2);
    return stages;
  }

  // Runs one graph before and after `change`.
  std::vector<float> RunAgain(ggml_tensor* result,
                              const std::function<void()>& change) {
    ggml_cgraph* const graph = Prepare(result, 2);
    ggml_backend_graph_compute(backend_.get(), graph);
    change();
    ggml_backend_graph_compute(backend_.get(), graph);
    return ValuesOf(result);
  }

  // Plans once, and runs before and after `change`.
  std::vector<float> RunTwice(ggml_tensor* result, int threads,
                              const std::function<void()>& change) {
    ggml_cgraph* const graph = Prepare(result, threads);
    const auto plan = ggml_backend_graph_plan_create(backend_.get(), graph);
    ggml_backend_graph_plan_compute(backend_.get(), plan);
    change();
    ggml_backend_graph_plan_compute(backend_.get(), plan);
    ggml_backend_graph_plan_free(backend_.get(), plan);
    return ValuesOf(result);
  }

  // Of the last weights.
  bool is_packed() const { return is_packed_; }

 private:
  ggml_cgraph* Prepare(ggml_tensor* result, int threads) {
    ggml_cgraph* const graph = ggml_new_graph(*this);
    if (first_ != nullptr) ggml_build_forward_expand(graph, first_);
    ggml_build_forward_expand(graph, result);
    buffers_.emplace_back(
        ggml_backend_alloc_ctx_tensors(*this, backend_.get()));
    Ggml().Find<ggml_backend_set_n_threads_t>("ggml_backend_set_n_threads")(
        backend_.get(), threads);
    return graph;
  }

  static std::vector<float> ValuesOf(const ggml_tensor* result) {
    std::vector<float> values(ggml_nelements(result));
    ggml_backend_tensor_get(result, values.data(), 0, ggml_nbytes(result));
    return values;
  }

  std::vector<float> Gaussians(size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = random_.Gaussian();
    return values;
  }

  void Place(ggml_tensor* tensor, ggml_backend_buffer_type_t type) {
    ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(
        type, ggml_backend_buft_get_alloc_size(type, tensor));
    buffers_.emplace_back(buffer);
    ggml_backend_tensor_alloc(buffer, tensor,
                              ggml_backend_buffer_get_base(buffer));
  }

  ggml_backend_buffer_type_t weights_in_;
  ggml_backend_ptr backend_{ggml_backend_dev_init(Ggml().device, nullptr)};
  ggml_context_ptr nodes_{ggml_init({size_t{4} << 20, nullptr, true})};
  std::vector<ggml_backend_buffer_ptr> buffers_;
  test::Random random_{1};
  ggml_tensor* first_ = nullptr;
  bool is_packed_ = false;
};

using Build = std::function<ggml_tensor*(Graph&)>;

inline std::vector<float> ResultOf(const Build& build, bool is_on,
                                   int threads) {
  Graph graph(is_on ? Ggml().ours : ggml_backend_cpu_buffer_type());
  // Any buffer of the plug-in's turns it on.
  graph.Weights(GGML_TYPE_Q4_0);
  return graph.Run(build(graph), threads);
}

inline double RelativeError(const std::vector<float>& got,
                            const std::vector<float>& wanted) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    error += std::pow(got[i] - wanted[i], 2);
    size += std::pow(wanted[i], 2);
  }
  return std::sqrt(error / size);
}

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_TEST_GRAPH_H_
