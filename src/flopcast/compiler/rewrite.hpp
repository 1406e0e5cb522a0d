// The passes that turn a program into a plainer one. All but apply_precision keep every value
// exact.
#pragma once

#include "flopcast/core/format.hpp"
#include "flopcast/graph/graph.hpp"

namespace flopcast {

// Expands calls and fusions, and leaves out computations that nothing reaches. The entry comes
// last.
Module inline_calls(const Module& program);

// Skips what changes nothing: parts of tuples, values that a loop only passes on, sharding
// annotations, and views and conversions that undo or repeat each other.
void simplify(Module& module);

// A mask or a filled array that a loop only carries along is made where the loop reads it.
void sink_into_loops(Module& module);

// Computes equal values once. Random numbers, opaque calls and collectives are left alone, and so
// is whatever a program computes again on purpose, behind a barrier or in a backward operator.
void remove_repeats(Module& module);

// Once repeats are gone, optimisation barriers have done their job.
void remove_barriers(Module& module);

// Keeps parameters, side effects, and what the result needs.
void remove_dead_work(Module& module);

// Gives the program the types that it would have in this precision. Below 32 bits that is mixed
// precision: training keeps its weights wide, and in fp16 under `autocasts` so do norms and their
// readers.
void apply_precision(Module& module, Format precision, bool autocasts);

}  // namespace flopcast
