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

// As in base/memory.h.
double AvailableMemory(const std::string& root);
double LockedMemory(const std::string& root);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_OS_BUDGET_H_
