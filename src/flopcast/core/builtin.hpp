// The files under data/, compiled in so that the program runs from anywhere.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace flopcast {

struct BuiltinFile {
  std::string_view path;  // Relative to data/, such as "chips/h100-sxm.toml".
  std::string_view text;

  std::string_view stem() const;  // "h100-sxm"
};

std::span<const BuiltinFile> builtin_files();
std::vector<BuiltinFile> builtin_files(std::string_view path_prefix);
std::string_view builtin_text(std::string_view path);

}  // namespace flopcast
