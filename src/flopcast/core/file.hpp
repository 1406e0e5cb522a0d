// Whole files in and out.
#pragma once

#include <string>
#include <string_view>

#include "flopcast/core/count.hpp"

namespace flopcast {

inline constexpr Count settings_size_limit = Count{16} << 20;  // Configs, chips, scenarios.
inline constexpr Count data_size_limit = Count{2} << 30;       // Tables, traces, programs.

std::string read_bytes(const std::string& path, Count size_limit = data_size_limit);

// UTF-8, without its byte-order mark. Any other encoding is refused.
std::string read_text(const std::string& path, Count size_limit = data_size_limit);

// The file appears whole or not at all.
void write_file(const std::string& path, std::string_view content);

}  // namespace flopcast
