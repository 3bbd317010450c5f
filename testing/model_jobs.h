// The jobs of what a model does between its matrix products.

#ifndef NARROWMM_TESTING_MODEL_JOBS_H_
#define NARROWMM_TESTING_MODEL_JOBS_H_

#include "narrowmm/base/context.h"
#include "narrowmm/testing/jobs.h"

namespace narrowmm::test {

Job RowwiseJob(const JobSpec& spec, Context* context);
Job AttentionJob(const JobSpec& spec, Context* context);
Job HostAttentionJob(const JobSpec& spec, Context* context);
// A product that ends in an activation.
Job EpilogueJob(const JobSpec& spec, Context* context);

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_MODEL_JOBS_H_
