// From what a user calls a model to its architecture.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "flopcast/model/architecture.hpp"

namespace flopcast {

// Each is "key=value", with a key of the config or a plain name for one: "layers=40".
using Overrides = std::vector<std::string>;

// `model` is a config.json or its folder, a preset, or a Hugging Face id, tried in that order.
Architecture load_model(const std::string& model, const Overrides& overrides = {});

// `origin` names the model, and the file in a refusal.
Architecture parse_model(std::string_view config_json, const std::string& origin,
                         const Overrides& overrides = {});

std::vector<std::string> preset_names();

}  // namespace flopcast
