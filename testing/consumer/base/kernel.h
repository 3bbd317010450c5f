#error "narrowmm included the consumer's base/kernel.h"
