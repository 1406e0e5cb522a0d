#include <unistd.h>

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/evidence/table_kind.hpp"
#include "flopcast/model/load.hpp"

namespace flopcast {

Architecture Setting::model(std::string_view name) const {
  if (name.empty()) refuse("model is empty; fill it in");
  const std::string path = fmt::format("{}/{}.json", models, name);
  if (!models.empty() && access(path.c_str(), F_OK) == 0) return load_model(path);
  for (const BuiltinFile& file : builtin_files("measurements/models/")) {
    if (file.stem() == name) return parse_model(file.text, std::string(name));
  }
  return load_model(std::string(name));
}

}  // namespace flopcast
