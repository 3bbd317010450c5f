#error "narrowmm included the consumer's base/status.h"
