#error "narrowmm included the consumer's reduce/reduce.h"
