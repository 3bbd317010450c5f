// The quantize kernels on AVX-512.

#include "narrowmm/base/vector_avx512-inl.h"
#include "narrowmm/quantize/kernel.h"

#include "narrowmm/quantize/kernels-inl.h"
