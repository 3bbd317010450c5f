// Each library is timed in a process of its own, since their symbols and thread
// pools collide. worker.cc is the main function of them all.

#ifndef NARROWMM_BENCHMARKS_PEERS_WORKER_H_
#define NARROWMM_BENCHMARKS_PEERS_WORKER_H_

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <new>
#include <string>
#include <vector>

namespace narrowmm::peers {

// Memory as a careful user would give it to any library: on a cache line and,
// if it is large, in huge pages.
std::shared_ptr<void> AllocateAligned(size_t bytes);

// Copies share their elements.
template <typename T>
class Array {
 public:
  explicit Array(size_t size)
      : memory_(AllocateAligned(size * sizeof(T))), size_(size) {}

  T* data() const { return static_cast<T*>(memory_.get()); }
  size_t size() const { return size_; }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }

 private:
  std::shared_ptr<void> memory_;
  size_t size_;
};

// cases.py says which inputs each family has, and what m, k and n are.
struct Job {
  template <typename T>
  Array<T> Input(const std::string& name) const {
    const std::string& bytes = Bytes(name);
    Array<T> array(bytes.size() / sizeof(T));
    std::memcpy(array.data(), bytes.data(), bytes.size());
    return array;
  }
  // Each file is read once, and kept.
  const std::string& Bytes(const std::string& name) const;

  bool has_avx512_vnni() const {
    return isa == "amx" || isa == "avx512_bf16" || isa == "avx512_vnni";
  }
  bool has_vnni() const { return has_avx512_vnni() || isa == "avx_vnni"; }
  bool is_int4() const { return family.rfind("int4", 0) == 0; }
  int64_t int4_block() const { return family == "int4_b32" ? 32 : 128; }

  std::string folder;
  std::string family;
  // Which way to take, in a library that has several. Empty for the usual one.
  std::string variant;
  std::string isa;
  int threads;
  int64_t m;
  int64_t k;
  int64_t n;
  // How many sets of weights calls cycle through.
  int64_t copies;
  // The size of one set of dense weights, before any library packs them.
  int64_t source_bytes;
};

// The experts family's. All copies share the weights, and differ in `chosen`.
struct Routing {
  int64_t experts;
  int64_t each_chooses;
  Array<int32_t> chosen;
};

// That of the next copy.
Routing NextRouting(const Job& job);

// What the quantize family multiplies by.
constexpr float kMultiplier = 25;
// The rowwise family's.
constexpr float kEpsilon = 1e-5f;
constexpr int kRopeHead = 128;
constexpr float kRopeBase = 10000;

// The attention family's.
struct Heads {
  explicit Heads(const Job& job)
      : of_queries(job.Input<int32_t>("heads").data()[0]),
        of_cache(job.Input<int32_t>("heads").data()[1]) {}

  int64_t of_queries;
  int64_t of_cache;
};

struct Runner {
  std::function<void()> run;
  std::function<std::vector<float>()> result;
  // For narrowmm alone: the seconds that a run would take at the CPU's limit.
  std::function<double()> limit = nullptr;
};

template <typename T>
auto ResultIn(const Array<T>& array) {
  return [array] { return std::vector<float>(array.begin(), array.end()); };
}

// Each worker defines this. It is called once for each copy, and does all that
// a user would do ahead of time.
Runner Prepare(const Job& job);

// Ends the process, telling the driver why it cannot do the job.
[[noreturn]] void Decline(const std::string& reason);

}  // namespace narrowmm::peers

#endif  // NARROWMM_BENCHMARKS_PEERS_WORKER_H_
