#error "narrowmm included the consumer's reduce/kernel.h"
