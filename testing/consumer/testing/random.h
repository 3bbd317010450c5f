#error "narrowmm included the consumer's testing/random.h"
