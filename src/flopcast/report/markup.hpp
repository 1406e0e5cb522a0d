// The pieces that pages are written with.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "flopcast/core/builtin.hpp"

namespace flopcast {

// Safe between tags and inside a quoted attribute.
std::string escaped(std::string_view text);

// The files under web/, and the chart library as chart.min.js.
std::span<const BuiltinFile> web_files();
std::string_view web_text(std::string_view path);

}  // namespace flopcast
