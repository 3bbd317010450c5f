// Every family of kernels. A program that needs one can depend on that alone.

#ifndef NARROWMM_NARROWMM_H_
#define NARROWMM_NARROWMM_H_

// IWYU pragma: begin_exports
#include "narrowmm/attention/attention.h"
#include "narrowmm/experts/experts.h"
#include "narrowmm/gemm_fp16/fp8.h"
#include "narrowmm/gemm_fp16/gemm_fp16.h"
#include "narrowmm/gemm_fp16/unpacked.h"
#include "narrowmm/gemm_int/block_int8.h"
#include "narrowmm/gemm_int/gemm_int.h"
#include "narrowmm/int4_block/int4_block.h"
#include "narrowmm/quantize/activations.h"
#include "narrowmm/quantize/quantize.h"
#include "narrowmm/recurrent/recurrent.h"
#include "narrowmm/reduce/reduce.h"
#include "narrowmm/rowwise/pointwise.h"
#include "narrowmm/rowwise/rowwise.h"
#include "narrowmm/spmm/spmm.h"
// IWYU pragma: end_exports

#endif  // NARROWMM_NARROWMM_H_
