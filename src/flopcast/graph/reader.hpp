// Programs as text: HLO as any release of XLA prints it, or StableHLO as JAX prints it. Whatever is
// read has been checked, and a refusal names the line.
#pragma once

#include <string>

#include "flopcast/graph/graph.hpp"

namespace flopcast {

// `origin` names the text in a refusal.
Module read_program(std::string text, std::string origin);
Module read_program_file(const std::string& path);

// Whether a path is named as programs are: .hlo, .mlir, .stablehlo, .txt.
bool is_program_path(std::string_view path);

// HLO text that reads back as the same program, here and in XLA.
std::string to_hlo(const Module& module);

}  // namespace flopcast
