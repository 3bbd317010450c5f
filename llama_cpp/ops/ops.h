// The steps for each kind of operation. Each function returns nothing if the
// library cannot take the node's types, sizes or strides. One that takes a
// cursor may join later nodes, and then leaves it at the last of them.

#ifndef NARROWMM_LLAMA_CPP_OPS_OPS_H_
#define NARROWMM_LLAMA_CPP_OPS_OPS_H_

#include <optional>
#include <set>

#include "narrowmm/attention/kv_type.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/llama_cpp/cursor.h"
#include "narrowmm/llama_cpp/node.h"
#include "narrowmm/llama_cpp/packed_tensor.h"
#include "narrowmm/llama_cpp/step.h"

namespace narrowmm::llama_cpp {

using In = MatrixView<const float>;
using Out = MatrixView<float>;
using MaybeStep = std::optional<Step>;

// attention.cc
MaybeStep FlashAttentionStep(const Node& node);
// From a product of keys and queries to that with the values.
MaybeStep AttentionChainStep(Cursor& cursor);

// cache.cc
std::optional<KvType> KvTypeOf(const Node& tensor);
// SET_ROWS into a cache whose rounding differs among ggml's builds.
MaybeStep CacheRowsStep(const Node& node);

// products.cc. Whether `node` is a MUL_MAT, MUL_MAT_ID or GET_ROWS that
// PackedStep can do, once what its src[0] is or views is packed.
bool CanUsePacked(const Node& node);
Step PackedStep(const Node& node, const PackedTensor& weights);

// unpacked.cc: MUL_MAT and MUL_MAT_ID with weights in ggml's layout.
MaybeStep UnpackedStep(const Node& node);

// rowwise.cc
MaybeStep NormStep(Cursor& cursor);
MaybeStep SoftmaxStep(const Node& node);
MaybeStep PointwiseStep(const Node& node);
MaybeStep GatedStep(const Node& node);
MaybeStep SumStep(const Node& node);   // SUM_ROWS and MEAN.
MaybeStep SortStep(const Node& node);  // ARGSORT and TOP_K.

// streams.cc
MaybeStep StreamsStep(const Node& node);

// rope.cc
MaybeStep RopeStep(const Node& node);

// The nodes whose memory holds something other than their value, by agreement
// between their own step and that of their one reader.
using StandIns = std::set<const Node*>;

// convolution.cc. The first is for a CONCAT of the state and the new tokens.
MaybeStep WindowStep(Cursor& cursor, StandIns& stand_ins);
MaybeStep ConvolutionStep(Cursor& cursor, const StandIns& stand_ins);

// recurrent.cc. The first is for a GET_ROWS that fetches a delta rule's state.
MaybeStep StateIndexStep(const Cursor& cursor, StandIns& stand_ins);
MaybeStep DeltaRuleStep(Cursor& cursor, const StandIns& stand_ins);
MaybeStep ScanStep(Cursor& cursor);

// exact.cc. Whether each build of ggml gives the same bits for `node`.
bool IsExact(const Node& node);
// Has ggml's own function compute such a node.
MaybeStep ExactStep(const Node& node);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_OPS_OPS_H_
