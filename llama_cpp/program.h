// A graph as ggml's threads are to run it.
//
// ggml gets a graph of its own kind, with a node for each stage. It starts the
// threads, lends the work memory, and puts its barrier after each node. A stage
// is either a node that stays with ggml, or a proxy for some steps.

#ifndef NARROWMM_LLAMA_CPP_PROGRAM_H_
#define NARROWMM_LLAMA_CPP_PROGRAM_H_

#include <cstddef>
#include <vector>

#include "ggml-cpu/traits.h"
#include "narrowmm/llama_cpp/step.h"

namespace narrowmm::llama_cpp {

class Program {
 public:
  explicit Program(std::vector<Step> steps);

  // The proxies point into it.
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  std::vector<ggml_tensor*>& nodes() { return nodes_; }

  static bool IsProxy(const ggml_tensor& node);
  // What the proxy's program takes on up to so many threads. ggml asks before
  // each run.
  static size_t WorkBytes(const ggml_tensor& proxy, int threads);
  // One thread's part of the proxy's stage.
  static void Run(const ggml_tensor& proxy, const ggml_compute_params& params);

 private:
  struct Entry {
    size_t step;
    int phase;
    int lane;
  };

  struct Stage {
    Program* program;
    std::vector<Entry> entries;
    ggml_tensor proxy;
  };

  struct Allotment {
    size_t offset;
    size_t bytes;
  };

  void Finish(Stage& stage) const;
  void Allot(int threads);

  std::vector<Step> steps_;
  std::vector<Stage> stages_;
  std::vector<ggml_tensor*> nodes_;
  // The work memory of each step, for this many threads.
  int threads_ = 0;
  std::vector<Allotment> allotments_;
  size_t work_bytes_ = 0;
};

// For a node that comes without its graph: what it takes, and one thread's part
// in all of its phases.
size_t WorkBytesAlone(const Step& step, int threads);
void RunAlone(const Step& step, const ggml_compute_params& params);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_PROGRAM_H_
