#error "narrowmm included the consumer's quantize/kernel.h"
