// Attention over a KvCache that is stored in splits. kernel.h has its layout
// and the arithmetic.

#ifndef NARROWMM_ATTENTION_SPLITS_ATTEND_H_
#define NARROWMM_ATTENTION_SPLITS_ATTEND_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "narrowmm/attention/arguments.h"
#include "narrowmm/base/context.h"
#include "narrowmm/internal/runtime/call.h"

namespace narrowmm::internal {

absl::Status AttendInSplits(Call& call, const AttentionArguments& arguments,
                            const std::byte* cache, int64_t keys);

// Enough for any call with no more tokens or keys.
size_t ScratchForSplits(int64_t tokens, int64_t group, const HeadSizes& sizes,
                        int64_t keys, const Context* context);

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_SPLITS_ATTEND_H_
