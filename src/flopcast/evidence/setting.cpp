#include <unistd.h>

#include <mutex>

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/evidence/table_kind.hpp"
#include "flopcast/model/load.hpp"

namespace flopcast {
namespace {

// Reading a config takes longer than forecasting a row, and tables name a few models many times.
const Architecture& read_once(const BuiltinFile& file) {
  static std::mutex mutex;
  static std::map<std::string_view, Architecture> read;
  const std::lock_guard lock(mutex);
  if (const auto found = read.find(file.path); found != read.end()) return found->second;
  return read.emplace(file.path, parse_model(file.text, std::string(file.stem()))).first->second;
}

}  // namespace

Architecture Setting::model(std::string_view name) const {
  if (name.empty()) refuse("model is empty; fill it in");
  const std::string path = fmt::format("{}/{}.json", models, name);
  if (!models.empty() && access(path.c_str(), F_OK) == 0) return load_model(path);
  for (const BuiltinFile& file : builtin_files("measurements/models/")) {
    if (file.stem() == name) return read_once(file);
  }
  return load_model(std::string(name));
}

}  // namespace flopcast
