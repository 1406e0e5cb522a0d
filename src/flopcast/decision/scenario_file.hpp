// Scenario files: reading one, and the commented one to start from.
#pragma once

#include <string>

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/decision/scenario.hpp"

namespace flopcast {

// `origin` is the file's path: it is named in refusals, and models are looked for beside it first.
Scenario parse_scenario(std::string_view toml, const std::string& origin, const Catalog& catalog);

std::string starter_scenario();

}  // namespace flopcast
