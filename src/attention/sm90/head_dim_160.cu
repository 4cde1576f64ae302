#define CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED  // for 160 columns; slow to compile
#include "attention/sm90/kernel.cuh"

template void hastu::attention::sm90::run<160>(const Device&, const gpu::PassCall&);
