// A program as a graph of ggml's kind, with a node for each stage. ggml starts
// the threads, lends the work memory, and puts its barrier after each node. A
// stage is either a node that stays with ggml, or a proxy for some steps.

#ifndef NARROWMM_LLAMA_CPP_HOST_PROXIES_H_
#define NARROWMM_LLAMA_CPP_HOST_PROXIES_H_

#include <cstddef>
#include <deque>
#include <vector>

#include "narrowmm/llama_cpp/host/layout.h"
#include "narrowmm/llama_cpp/program.h"

namespace narrowmm::llama_cpp {

class Proxies {
 public:
  struct Stage {
    Program* program;
    size_t index;
  };

  explicit Proxies(std::vector<Step> steps);

  // The proxies point into it.
  Proxies(const Proxies&) = delete;
  Proxies& operator=(const Proxies&) = delete;

  // A copy of `graph`, from which the steps came, with the stages as its nodes.
  HostStruct InPlaceOf(const ggml_cgraph* graph);

  // Null unless `node` is a proxy.
  static const Stage* StageOf(const ggml_tensor* node);

 private:
  Program program_;
  std::deque<Stage> stages_;
  std::vector<void*> memory_;  // Of the proxies.
  std::vector<ggml_tensor*> nodes_;
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_PROXIES_H_
