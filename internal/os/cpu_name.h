#ifndef NARROWMM_INTERNAL_OS_CPU_NAME_H_
#define NARROWMM_INTERNAL_OS_CPU_NAME_H_

#include <string>

namespace narrowmm::internal {

// The CPU's model as the operating system reports it.
std::string CpuName();

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_OS_CPU_NAME_H_
