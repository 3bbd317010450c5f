#error "narrowmm included the consumer's base/matrix.h"
