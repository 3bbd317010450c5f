// Usage: worker FOLDER FAMILY VARIANT ISA THREADS M K N COPIES SOURCE_BYTES
//
// Writes its result to FOLDER/result and prints "ready". Then, for each number
// of seconds on its input, it runs for that long and prints the time of one
// call. A zero asks for the time at the limit instead.

#include "narrowmm/benchmarks/peers/worker.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "narrowmm/internal/runtime/timing.h"

namespace narrowmm::peers {

constexpr size_t kHugePage = 2 << 20;

std::shared_ptr<void> AllocateAligned(size_t bytes) {
  const size_t alignment = bytes >= kHugePage ? kHugePage : 64;
  // Some libraries read a little past the end.
  const size_t padded = (bytes / alignment + 2) * alignment;
  void* const memory = std::aligned_alloc(alignment, padded);
  if (memory == nullptr) Decline("out of memory");
  if (alignment == kHugePage) madvise(memory, padded, MADV_HUGEPAGE);
  return {memory, std::free};
}

const std::string& Job::Bytes(const std::string& name) const {
  static std::map<std::string, std::string> files;
  const auto [entry, is_new] = files.try_emplace(name);
  std::string& bytes = entry->second;
  if (!is_new) return bytes;
  std::ifstream file(folder + "/" + name, std::ios::binary | std::ios::ate);
  if (!file) Decline("it has no input " + name);
  bytes.resize(file.tellg());
  file.seekg(0).read(bytes.data(), bytes.size());
  return bytes;
}

Routing NextRouting(const Job& job) {
  static int64_t copy = 0;
  const auto sizes = job.Input<int32_t>("mixture");
  const int64_t each_chooses = sizes.data()[1];
  const Array<int32_t> chosen(job.m * each_chooses);
  const auto all = job.Input<int32_t>("chosen");
  std::copy_n(all.data() + copy++ * chosen.size(), chosen.size(),
              chosen.data());
  return {sizes.data()[0], each_chooses, chosen};
}

void Decline(const std::string& reason) {
  // An answer is one line.
  std::string line = reason;
  std::replace(line.begin(), line.end(), '\n', ' ');
  std::cout << line << "\n" << std::flush;
  std::_Exit(1);
}

namespace {

// Gives every library the huge pages that narrowmm asks for by itself: malloc
// keeps to one heap, which is grown here and never shrinks. glibc's own tunable
// for this has no effect in some processes. Returns where the heap starts.
char* UseHugePages() {
  // Only address space, until it is touched.
  constexpr size_t kHeapBytes = size_t{2} << 30;
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_TRIM_THRESHOLD, -1);
  char* heap = static_cast<char*>(sbrk(0));
  heap -= reinterpret_cast<uintptr_t>(heap) % getpagesize();
  // Volatile, or the compiler would drop the pair of calls.
  void* volatile const room = std::malloc(kHeapBytes);
  std::free(room);
  madvise(heap, static_cast<char*>(sbrk(0)) - heap, MADV_HUGEPAGE);
  return heap;
}

// OpenVINO binds its weights to a NUMA node. That cuts the heap into mappings,
// and the huge pages across each cut into small ones. This undoes both, and
// takes in whatever the heap has grown by.
void MendHugePages(char* heap) {
  // Older headers lack these names.
  constexpr int kDefaultPolicy = 0;  // MPOL_DEFAULT
  constexpr int kCollapse = 25;      // MADV_COLLAPSE, from Linux 6.1.
  char* const end = static_cast<char*>(sbrk(0));
  // Where these fail, the driver reports the small pages.
  syscall(SYS_mbind, heap, end - heap, kDefaultPolicy, nullptr, 0UL, 0U);
  madvise(heap, end - heap, MADV_HUGEPAGE);
  // One at a time, since a call may give up at the first page that fails.
  for (char* page = heap + (-reinterpret_cast<uintptr_t>(heap) % kHugePage);
       page < end; page += kHugePage) {
    madvise(page, kHugePage, kCollapse);
  }
}

void Serve(const Job& job) {
  char* const heap = UseHugePages();
  std::vector<Runner> runners;
  for (int64_t i = 0; i < job.copies; ++i) {
    runners.emplace_back(Prepare(job)).run();
  }
  MendHugePages(heap);
  const std::vector<float> result = runners.back().result();
  std::ofstream(job.folder + "/result", std::ios::binary)
      .write(reinterpret_cast<const char*>(result.data()),
             result.size() * sizeof(float));
  std::cout << "ready\n";

  const auto run_all = [&] {
    for (const Runner& runner : runners) runner.run();
  };
  for (double budget = 0; std::cin >> budget;) {
    std::cout << (budget == 0 ? runners[0].limit()
                              : bench::SecondsPerCall(run_all, budget) /
                                    static_cast<double>(job.copies))
              << "\n";
  }
}

}  // namespace
}  // namespace narrowmm::peers

int main(int argc, char** argv) {
  using narrowmm::peers::Decline;
  try {
    if (argc != 11) Decline("benchmarks/compare runs this program");
    narrowmm::peers::Serve({argv[1], argv[2], argv[3], argv[4],
                            std::stoi(argv[5]), std::stoll(argv[6]),
                            std::stoll(argv[7]), std::stoll(argv[8]),
                            std::stoll(argv[9]), std::stoll(argv[10])});
  } catch (const std::exception& error) {
    Decline(error.what());
  }
}
