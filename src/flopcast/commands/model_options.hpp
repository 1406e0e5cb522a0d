// The options that name a model, change it, or describe one that does not exist yet.
#pragma once

#include "flopcast/commands/command.hpp"
#include "flopcast/model/architecture.hpp"

namespace flopcast {

// MODEL (the positional "model") and --set. Dimensions are a MODEL too: "layers=32,hidden=4096".
std::vector<Option> model_options();
Architecture model_from(const Arguments& arguments);

}  // namespace flopcast
