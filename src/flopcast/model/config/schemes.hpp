// What each quantisation method's settings mean: formats, scales, and the matrices they apply to.
#pragma once

#include "flopcast/core/fields.hpp"
#include "flopcast/model/config/module_patterns.hpp"
#include "flopcast/model/precision.hpp"

namespace flopcast {

struct Scheme {
  Format weights = Format::bf16, activations = Format::bf16;
  Scales scales;
  ModulePatterns targets;
};

struct Schemes {
  std::string name;             // "fp8", "awq", "nvfp4" ...
  std::vector<Scheme> schemes;  // A matrix takes the last that targets it.
  ModulePatterns excluded;
  Format cache = Format::bf16;
};

// `config` holds the quantization_config.
Schemes read_schemes(const Fields& config);

}  // namespace flopcast
