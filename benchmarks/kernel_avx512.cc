// The limit loops on AVX-512 without VNNI.

#include "narrowmm/base/vector_avx512-inl.h"
#include "narrowmm/benchmarks/kernel.h"

#include "narrowmm/benchmarks/kernels-inl.h"
