// Gathers the encoders' kernels into one instruction set's table.

#include "narrowmm/models/attention-inl.h"
#include "narrowmm/models/kernel.h"
#include "narrowmm/models/rotation-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr EncoderKernels kKernels = {Rotate, RotateAndQuantize, Attend};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(EncoderKernels);
