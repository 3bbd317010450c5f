// Steps as ggml's threads are to run them: in stages, with a barrier after
// each.

#ifndef NARROWMM_LLAMA_CPP_PROGRAM_H_
#define NARROWMM_LLAMA_CPP_PROGRAM_H_

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "narrowmm/llama_cpp/step.h"

namespace narrowmm::llama_cpp {

class Program {
 public:
  explicit Program(std::vector<Step> steps);

  size_t stages() const { return stages_.size(); }

  // Null, unless the stage is a node that stays with ggml.
  const Node* OpaqueNodeOf(size_t stage) const;
  // Whether it has work for more than one thread.
  bool IsShared(size_t stage) const;

  // What all the stages take on up to so many threads. It must be asked before
  // they run.
  size_t WorkBytes(int threads);
  // One thread's part of a stage. Its work may have any alignment.
  void Run(size_t stage, const Thread& thread) const;

 private:
  struct Entry {
    size_t step;
    int phase;
    int lane;
  };

  struct Stage {
    std::vector<Entry> entries;
    bool is_shared;
  };

  struct Allotment {
    size_t offset;
    size_t bytes;
  };

  void Finish(Stage& stage) const;
  void Allot(int threads);

  std::vector<Step> steps_;
  std::vector<Stage> stages_;
  // The work memory of each step, for this many threads.
  int threads_ = 0;
  std::vector<Allotment> allotments_;
  size_t work_bytes_ = 0;
};

// For a node that comes without its graph: what it takes, and one thread's part
// in all of its phases.
size_t WorkBytesAlone(const Step& step, int threads);
void RunAlone(const Step& step, const Thread& thread,
              absl::FunctionRef<void()> barrier);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_PROGRAM_H_
