#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/evidence/table_kind.hpp"

namespace flopcast {

Value Setting::model_config(std::string_view model) const {
  if (!models.empty()) {
    const std::string path = fmt::format("{}/{}.json", models, model);
    return parse_json(read_text(path, settings_size_limit), path);
  }
  std::vector<std::string> known;
  for (const BuiltinFile& file : builtin_files("measurements/models/")) {
    if (file.stem() == model) return parse_json(file.text, file.path);
    known.emplace_back(file.stem());
  }
  refuse_unknown("model", model, known);
}

}  // namespace flopcast
