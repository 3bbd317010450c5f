#include "narrowmm/llama_cpp/host/backend.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "narrowmm/llama_cpp/buffer.h"
#include "narrowmm/llama_cpp/host/buffer_type.h"
#include "narrowmm/llama_cpp/host/graph.h"
#include "narrowmm/llama_cpp/host/host.h"
#include "narrowmm/llama_cpp/host/proxies.h"
#include "narrowmm/llama_cpp/host/trials.h"
#include "narrowmm/llama_cpp/placement.h"
#include "narrowmm/llama_cpp/report.h"
#include "narrowmm/llama_cpp/translate.h"

namespace narrowmm::llama_cpp {
namespace {

// What the plug-in keeps for a back end, which runs one graph at a time.
class Runner {
 public:
  explicit Runner(const ggml_backend* backend)
      : own_compute_(GetLayout().backend.graph_compute(backend)),
        own_free_(GetLayout().backend.free(backend)) {}

  auto own_free() const { return own_free_; }

  int32_t Compute(ggml_backend* backend, ggml_cgraph* graph) {
    // Without repacking there is no such buffer, which turns all of the plug-in
    // off.
    if (!Buffer::AnyExists()) return own_compute_(backend, graph);
    HostStruct stages = ProxiesFor(graph).InPlaceOf(graph);
    return own_compute_(backend, stages.As<ggml_cgraph>());
  }

 private:
  using NodeList = ggml_tensor* const*;

  struct Compiled {
    std::unique_ptr<Graph> graph;
    std::unique_ptr<Proxies> proxies;
    uint64_t revision;
  };

  // llama.cpp runs one graph for token after token. With a GPU the CPU gets
  // several parts of it, each with its own list of nodes.
  Proxies& ProxiesFor(const ggml_cgraph* graph) {
    constexpr size_t kMostNodesKept = 16 << 10;
    const NodeList list = GetLayout().graph.nodes(graph);
    const auto found = compiled_.find(list);
    if (found != compiled_.end()) {
      Compiled& known = found->second;
      if (known.revision == Buffer::Revision() && known.graph->Matches(graph)) {
        return *known.proxies;
      }
      nodes_kept_ -= known.graph->nodes().size();
      compiled_.erase(found);
    }
    if (nodes_kept_ > kMostNodesKept) {
      compiled_.clear();
      nodes_kept_ = 0;
    }
    const Compiled& fresh = compiled_[list] = Compile(graph);
    nodes_kept_ += fresh.graph->nodes().size();
    return *fresh.proxies;
  }

  Compiled Compile(const ggml_cgraph* graph) {
    Compiled compiled;
    do {
      compiled.revision = Buffer::Revision();
      compiled.graph = std::make_unique<Graph>(graph);
    } while (IsRpcServer() && PackOnFirstUse(compiled.graph->nodes()));
    for (Node* const node : compiled.graph->nodes()) {
      if (!PassesOwnTrial(*node)) node->op = Op::kUnknown;
    }
    Translation translation = Translate(compiled.graph->nodes());
    report_.Add(translation.caveats, OtherDevices());
    compiled.proxies = std::make_unique<Proxies>(std::move(translation.steps));
    return compiled;
  }

  int32_t (*own_compute_)(ggml_backend*, ggml_cgraph*);
  void (*own_free_)(ggml_backend*);
  std::map<NodeList, Compiled> compiled_;
  size_t nodes_kept_ = 0;
  Report report_;
};

// A back end has no field to spare, so they are looked up.
class Runners {
 public:
  static Runners& Get() {
    static auto* const runners = new Runners;
    return *runners;
  }

  void Add(const ggml_backend* backend) {
    const std::lock_guard lock(mutex_);
    all_.try_emplace(backend, backend);
  }
  Runner& Of(const ggml_backend* backend) {
    const std::lock_guard lock(mutex_);
    return all_.at(backend);
  }
  void Remove(const ggml_backend* backend) {
    const std::lock_guard lock(mutex_);
    all_.erase(backend);
  }

 private:
  std::mutex mutex_;
  std::map<const ggml_backend*, Runner> all_;
};

int32_t ComputeGraph(ggml_backend* backend, ggml_cgraph* graph) {
  return Runners::Get().Of(backend).Compute(backend, graph);
}

void FreeBackend(ggml_backend* backend) {
  const auto free = Runners::Get().Of(backend).own_free();
  Runners::Get().Remove(backend);
  free(backend);
}

ggml_backend* InitBackend(ggml_backend_device* device, const char* parameters) {
  ggml_backend* const backend = GetHost().init_backend(device, parameters);
  if (backend == nullptr) return nullptr;
  Runners::Get().Add(backend);
  GetLayout().backend.graph_compute(backend) = ComputeGraph;
  GetLayout().backend.free(backend) = FreeBackend;
  return backend;
}

}  // namespace

void TakeGraphs() {
  const auto& device = GetLayout().device;
  device.init_backend(GetHost().cpu) = InitBackend;
  if (!IsRpcServer()) return;
  device.get_buffer_type(GetHost().cpu) = [](ggml_backend_device*) {
    return BufferType();
  };
}

}  // namespace narrowmm::llama_cpp
