// The jobs of what newer models have besides products, norms and attention.

#ifndef NARROWMM_TESTING_LAYER_JOBS_H_
#define NARROWMM_TESTING_LAYER_JOBS_H_

#include "narrowmm/base/context.h"
#include "narrowmm/testing/jobs.h"

namespace narrowmm::test {

Job RecurrentJob(const JobSpec& spec, Context* context);
// Those of pointwise.h, and the L2 norm.
Job PointwiseJob(const JobSpec& spec, Context* context);
Job TopKJob(const JobSpec& spec, Context* context);
// With a stretch, YaRN or sections.
Job ScaledRopeJob(const JobSpec& spec, Context* context);
Job UnpackedJob(const JobSpec& spec, Context* context);
Job EncodeKvJob(const JobSpec& spec, Context* context);

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_LAYER_JOBS_H_
