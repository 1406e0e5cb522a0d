#include "flopcast/report/markup.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    switch (c) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\'': result += "&#39;"; break;
      default: result += c;
    }
  }
  return result;
}

std::string_view web_text(std::string_view path) {
  const auto files = web_files();
  const auto file = std::ranges::find(files, path, &BuiltinFile::path);
  ensure(file != files.end(), "a page's file is not compiled in");
  return file->text;
}

}  // namespace flopcast
