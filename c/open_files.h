// narrowmm_tensor has no room for a scale or an order, and no size by which it
// could grow. So a tensor is recognized by where its data lies.

#ifndef NARROWMM_C_OPEN_FILES_H_
#define NARROWMM_C_OPEN_FILES_H_

#include "narrowmm/c/narrowmm.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm::c {

// Neither allocates. A file must be forgotten before it is destroyed.
void Remember(narrowmm_file& file);
void Forget(narrowmm_file& file);

// If the data is all or some of a tensor's in an open file, sets what that file
// knows of it.
void Recognize(Tensor& tensor);

}  // namespace narrowmm::c

#endif  // NARROWMM_C_OPEN_FILES_H_
