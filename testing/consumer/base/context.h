#error "narrowmm included the consumer's base/context.h"
