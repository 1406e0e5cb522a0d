#include "flopcast/core/builtin.hpp"

#include "flopcast/core/error.hpp"

namespace flopcast {

std::string_view BuiltinFile::stem() const {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  return file.substr(0, file.rfind('.'));
}

std::vector<BuiltinFile> builtin_files(std::string_view path_prefix) {
  std::vector<BuiltinFile> files;
  for (const BuiltinFile& file : builtin_files()) {
    if (file.path.starts_with(path_prefix)) files.push_back(file);
  }
  return files;
}

std::string_view builtin_text(std::string_view path) {
  for (const BuiltinFile& file : builtin_files()) {
    if (file.path == path) return file.text;
  }
  throw InternalError(fmt::format("no built-in file {}", path));
}

}  // namespace flopcast
