// Marks a function to be compiled for AVX2 as well as for the baseline; the loader picks the one
// that the processor can run. On Arm the baseline has vector instructions already.
#pragma once

#ifdef __x86_64__
#define FLOPCAST_VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define FLOPCAST_VECTORISED
#endif
