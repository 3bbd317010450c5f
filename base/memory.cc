#include "narrowmm/base/memory.h"

#include "narrowmm/internal/os/budget.h"

namespace narrowmm {

double AvailableMemory() { return internal::AvailableMemory(/*root=*/""); }

double LockedMemory() { return internal::LockedMemory(/*root=*/""); }

}  // namespace narrowmm
