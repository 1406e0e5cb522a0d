// From a program to the kernels that a stack would launch for it on a chip. Nothing here is timed.
#pragma once

#include "flopcast/compiler/compiled.hpp"
#include "flopcast/compiler/target.hpp"

namespace flopcast {

CompiledProgram compile(const Module& program, const Target& target);

// XLA on a TPU; elsewhere, the compiler of the framework that the program came from.
const CompilerStack& usual_stack(const Module& program, const Chip& chip);

}  // namespace flopcast
