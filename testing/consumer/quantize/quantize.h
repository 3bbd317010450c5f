#error "narrowmm included the consumer's quantize/quantize.h"
