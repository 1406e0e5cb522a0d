// The pieces of one line of StableHLO: its types, its constants, and its attributes in HLO's words.
#pragma once

#include "flopcast/graph/graph.hpp"

namespace flopcast {

// Every type in the text, in order.
std::vector<Shape> stablehlo_types(std::string_view text);

// The position of the last `token` that no bracket or quote encloses, or npos.
std::size_t find_outside(std::string_view text, std::string_view token);

// "dense<...>" as an HLO literal. A single value stands for all elements.
std::string stablehlo_literal(std::string_view text, const Shape& shape);

// Sets the opcode and attributes from the operation's name and the text before its types.
void translate_operation(std::string_view operation, std::string_view text,
                         const Computation& computation, Instruction& instruction, Module& module);

}  // namespace flopcast
