// The steps for each kind of operation. Each function returns nothing if the
// library cannot take the node's types, sizes or strides. One that takes a
// cursor may join later nodes, and then leaves it at the last of them.

#ifndef NARROWMM_LLAMA_CPP_OPS_OPS_H_
#define NARROWMM_LLAMA_CPP_OPS_OPS_H_

#include <optional>
#include <set>

#include "ggml.h"
#include "narrowmm/attention/kv_type.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/llama_cpp/cursor.h"
#include "narrowmm/llama_cpp/packed_tensor.h"
#include "narrowmm/llama_cpp/step.h"

namespace narrowmm::llama_cpp {

using In = MatrixView<const float>;
using Out = MatrixView<float>;
using MaybeStep = std::optional<Step>;

// attention.cc
MaybeStep FlashAttentionStep(const ggml_tensor& node);
// From a product of keys and queries to that with the values.
MaybeStep AttentionChainStep(Cursor& cursor);

// cache.cc
std::optional<KvType> KvTypeOf(const ggml_tensor& tensor);
// SET_ROWS into a cache whose rounding differs among ggml's builds.
MaybeStep CacheRowsStep(const ggml_tensor& node);

// products.cc. Whether `node` is a MUL_MAT, MUL_MAT_ID or GET_ROWS that
// PackedStep can do, with `weights` as what its src[0] is or views.
bool CanCompute(const ggml_tensor& node, const PackedTensor& weights);
Step PackedStep(const ggml_tensor& node, const PackedTensor& weights);

// unpacked.cc: MUL_MAT and MUL_MAT_ID with weights in ggml's layout.
MaybeStep UnpackedStep(const ggml_tensor& node);

// rowwise.cc
MaybeStep NormStep(Cursor& cursor);
MaybeStep SoftmaxStep(const ggml_tensor& node);
MaybeStep PointwiseStep(const ggml_tensor& node);  // UNARY, LOG and SCALE.
MaybeStep GatedStep(const ggml_tensor& node);
MaybeStep SumStep(const ggml_tensor& node);   // SUM_ROWS and MEAN.
MaybeStep SortStep(const ggml_tensor& node);  // ARGSORT and TOP_K.

// streams.cc
MaybeStep StreamsStep(const ggml_tensor& node);

// rope.cc
MaybeStep RopeStep(const ggml_tensor& node);

// The nodes whose memory holds something other than their value, by agreement
// between their own step and that of their one reader.
using StandIns = std::set<const ggml_tensor*>;

// convolution.cc. The first is for a CONCAT of the state and the new tokens.
MaybeStep WindowStep(Cursor& cursor, StandIns& stand_ins);
MaybeStep ConvolutionStep(Cursor& cursor, const StandIns& stand_ins);

// recurrent.cc. The first is for a GET_ROWS that fetches a delta rule's state.
MaybeStep StateIndexStep(const Cursor& cursor, StandIns& stand_ins);
MaybeStep DeltaRuleStep(Cursor& cursor, const StandIns& stand_ins);
MaybeStep ScanStep(Cursor& cursor);

// exact.cc. Whether each build of ggml gives the same bits for `node`.
bool IsExact(const ggml_tensor& node);
// Has ggml's own function compute such a node.
MaybeStep ExactStep(ggml_tensor& node);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_OPS_OPS_H_
