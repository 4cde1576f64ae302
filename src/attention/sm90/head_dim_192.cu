#include "attention/sm90/kernel.cuh"

template void hastu::attention::sm90::run<192>(const Device&, const gpu::PassCall&);
