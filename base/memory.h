// How much memory the process has, for hosts that decide whether to pack.

#ifndef NARROWMM_BASE_MEMORY_H_
#define NARROWMM_BASE_MEMORY_H_

namespace narrowmm {

// How many more bytes it can fill without swapping, on this machine and within
// its control groups; or infinity if that is not known. Cached files count as
// free.
double AvailableMemory();

// How many bytes it has locked in memory.
double LockedMemory();

}  // namespace narrowmm

#endif  // NARROWMM_BASE_MEMORY_H_
