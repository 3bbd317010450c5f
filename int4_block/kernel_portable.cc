// The int4_block kernels on Highway, once for each of its targets.

#include "narrowmm/base/highway_targets.h"
#include "narrowmm/int4_block/kernel.h"

#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "narrowmm/base/vector_portable-inl.h"

HWY_BEFORE_NAMESPACE();
#include "narrowmm/int4_block/kernels-inl.h"
HWY_AFTER_NAMESPACE();
