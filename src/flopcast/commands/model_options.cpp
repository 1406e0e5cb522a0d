#include "flopcast/commands/model_options.hpp"

#include "flopcast/core/error.hpp"
#include "flopcast/model/load.hpp"

namespace flopcast {

std::vector<Option> model_options() {
  return {
      {"model", "MODEL",
       "A preset (see `flopcast models`), a config.json or its folder, a Hugging Face id, or "
       "dimensions such as layers=32,hidden=4096",
       Option::Kind::positional, true},
      {"set", "KEY=VALUE", "Change a setting of the model, such as layers=40 or vocab_size=256000",
       Option::Kind::list},
  };
}

Architecture model_from(const Arguments& arguments) {
  const std::optional<std::string> model = arguments.text("model");
  if (!model) refuse("name a model, such as llama-3.1-8b");
  return load_model(*model, arguments.texts("set"));
}

}  // namespace flopcast
