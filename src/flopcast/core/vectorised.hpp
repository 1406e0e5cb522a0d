// Marks a function to be compiled for AVX2 as well as for the baseline; the loader picks the one
// that the processor can run. On Arm the baseline has vector instructions already.
#pragma once

// The loader picks before a sanitizer is ready for it, and Clang cannot clone templates.
#if defined(__x86_64__) && !defined(FLOPCAST_SANITIZED) && !defined(__clang__)
#define FLOPCAST_VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define FLOPCAST_VECTORISED
#endif
