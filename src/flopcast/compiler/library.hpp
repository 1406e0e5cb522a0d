// The kernels of operations that nothing fuses with.
#pragma once

#include "flopcast/compiler/compiled.hpp"

namespace flopcast {

// `pass` reads every operand once and writes every result. With `in_place`, a scatter may overwrite
// its first operand.
std::vector<Launch> library_launches(const Computation& computation, const Instruction& instruction,
                                     const Stream& pass, bool in_place);

Collective collective_kernel(const Computation& computation, const Instruction& collective,
                             Count devices);

}  // namespace flopcast
