// For programs that include this path. All that it offers is in packed.h.

#ifndef NARROWMM_BASE_PANELS_H_
#define NARROWMM_BASE_PANELS_H_

#include "narrowmm/base/packed.h"  // IWYU pragma: export

#endif  // NARROWMM_BASE_PANELS_H_
