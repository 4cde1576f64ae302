#define CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED  // for 48 columns; slow to compile
#include "attention/sm90/kernel.cuh"

template void hastu::attention::sm90::run<256>(const Device&, const gpu::PassCall&);
