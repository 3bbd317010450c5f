// Keeps an executor's threads awake through many short parallel loops. Waking a
// thread takes longer than a layer's product does for one short text.

#ifndef NARROWMM_MODELS_CREW_H_
#define NARROWMM_MODELS_CREW_H_

#include "absl/functional/function_ref.h"
#include "narrowmm/base/executor.h"

namespace narrowmm::internal {

// Calls lead(crew) on the first of the executor's threads to arrive. Later ones
// serve `crew` until that returns. The leader waits only for tasks that another
// thread has begun, so any order of arrival will do.
void RunWithCrew(Executor& executor, absl::FunctionRef<void(Executor*)> lead);

}  // namespace narrowmm::internal

#endif  // NARROWMM_MODELS_CREW_H_
