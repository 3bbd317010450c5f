// How much of the machine this process may use.

#ifndef NARROWMM_INTERNAL_OS_BUDGET_H_
#define NARROWMM_INTERNAL_OS_BUDGET_H_

#include <string>

namespace narrowmm::internal {

// The cores that the calling thread may run on, or QuotaCpus if that is less.
double UsableCpus();

// How many cores' worth of time Linux's control groups allow the process, or
// infinity. /proc and /sys are looked for under `root`.
double QuotaCpus(const std::string& root = "");

// How many more bytes the process can fill without swapping, on this machine
// and within its control groups; or infinity if that is not known. Cached files
// count as free.
double AvailableMemory(const std::string& root = "");

// How many bytes the process has locked in memory.
double LockedMemory(const std::string& root = "");

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_OS_BUDGET_H_
