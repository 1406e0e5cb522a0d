#include "flopcast/graph/reader.hpp"

#include <algorithm>
#include <array>

#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/graph/formats.hpp"
#include "flopcast/graph/scanner.hpp"

namespace flopcast {

Module read_program(std::string text, std::string origin) {
  Module module;
  module.origin = std::move(origin);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  const std::string_view kept = module.keep(std::move(text));
  Scanner start(kept, module.origin);
  if (start.at_end()) refuse("{} is empty. It should hold HLO or StableHLO text", module.origin);
  if (start.peek() == '#' || start.accept("module") || start.accept("func.func")) {
    parse_stablehlo(kept, module);
  } else {
    parse_hlo(kept, module);
  }
  verify(module);
  return module;
}

Module read_program_file(const std::string& path) { return read_program(read_text(path), path); }

bool is_program_path(std::string_view path) {
  constexpr std::array endings{".hlo", ".mlir", ".stablehlo", ".txt"};
  const std::string lowered = lower(path);
  return std::ranges::any_of(endings, [&](const char* end) { return lowered.ends_with(end); });
}

}  // namespace flopcast
