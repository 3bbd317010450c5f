#include "narrowmm/llama_cpp/graph.h"

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "ggml-backend-impl.h"
#include "ggml-impl.h"
#include "narrowmm/llama_cpp/buffer_type.h"
#include "narrowmm/llama_cpp/program.h"
#include "narrowmm/llama_cpp/report.h"
#include "narrowmm/llama_cpp/translate.h"

namespace narrowmm::llama_cpp {
namespace {

// What the plug-in keeps for a back end, which runs one graph at a time.
class Runner {
 public:
  explicit Runner(const ggml_backend_i& own) : own_(own) {}

  const ggml_backend_i& own() const { return own_; }

  ggml_status Compute(ggml_backend_t backend, const ggml_cgraph& graph) {
    std::vector<ggml_tensor*>& nodes = ProgramFor(graph).nodes();
    ggml_cgraph stages = graph;
    stages.nodes = nodes.data();
    stages.n_nodes = static_cast<int>(nodes.size());
    return own_.graph_compute(backend, &stages);
  }

 private:
  // llama.cpp runs one graph for token after token, and says so by its uid.
  // With a GPU the CPU gets several parts of it, each with its own.
  Program& ProgramFor(const ggml_cgraph& graph) {
    constexpr int kMostNodesKept = 16 << 10;
    const auto found = programs_.find(graph.uid);
    if (graph.uid != 0 && found != programs_.end()) return *found->second;
    if (nodes_kept_ > kMostNodesKept) {
      programs_.clear();
      nodes_kept_ = 0;
    }
    nodes_kept_ += graph.n_nodes;
    Translation translation = Translate(graph);
    report_.Add(translation.caveats);
    return *(programs_[graph.uid] =
                 std::make_unique<Program>(std::move(translation.steps)));
  }

  ggml_backend_i own_;  // ggml's functions.
  std::map<uint64_t, std::unique_ptr<Program>> programs_;
  int nodes_kept_ = 0;
  Report report_;
};

// A back end has no field to spare, so they are looked up.
class Runners {
 public:
  static Runners& Get() {
    static auto* const runners = new Runners;
    return *runners;
  }

  void Add(const ggml_backend& backend) {
    const std::lock_guard lock(mutex_);
    all_.try_emplace(&backend, backend.iface);
  }
  Runner& Of(const ggml_backend& backend) {
    const std::lock_guard lock(mutex_);
    return all_.at(&backend);
  }
  void Remove(const ggml_backend& backend) {
    const std::lock_guard lock(mutex_);
    all_.erase(&backend);
  }

 private:
  std::mutex mutex_;
  std::map<const ggml_backend*, Runner> all_;
};

ggml_status ComputeGraph(ggml_backend_t backend, ggml_cgraph* graph) {
  Runner& runner = Runners::Get().Of(*backend);
  // Without repacking there is no such buffer, which turns all of the plug-in
  // off.
  return HasBuffers() ? runner.Compute(backend, *graph)
                      : runner.own().graph_compute(backend, graph);
}

void FreeBackend(ggml_backend_t backend) {
  const auto free = Runners::Get().Of(*backend).own().free;
  Runners::Get().Remove(*backend);
  free(backend);
}

decltype(ggml_backend_device_i::init_backend) own_init_backend;

ggml_backend_t InitBackend(ggml_backend_dev_t device, const char* parameters) {
  ggml_backend* const backend = own_init_backend(device, parameters);
  if (backend == nullptr) return nullptr;
  Runners::Get().Add(*backend);
  backend->iface.graph_compute = ComputeGraph;
  backend->iface.free = FreeBackend;
  return backend;
}

}  // namespace

void TakeGraphs(ggml_backend_dev_t cpu) {
  own_init_backend = std::exchange(cpu->iface.init_backend, InitBackend);
}

}  // namespace narrowmm::llama_cpp
