#error "narrowmm included the consumer's testing/guarded.h"
