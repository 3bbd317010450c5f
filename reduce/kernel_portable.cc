// The reduce kernels on Highway, once for each of its targets.

#include "narrowmm/base/highway_targets.h"
#include "narrowmm/reduce/kernel.h"

#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "narrowmm/base/vector_portable-inl.h"

HWY_BEFORE_NAMESPACE();
#include "narrowmm/reduce/kernels-inl.h"
HWY_AFTER_NAMESPACE();
