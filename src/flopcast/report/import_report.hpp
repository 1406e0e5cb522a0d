// What an imported program holds, and what to do with it next.
#pragma once

#include <optional>

#include "flopcast/graph/graph.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

Document import_report(const Module& program, const std::optional<std::string>& weights_file);

}  // namespace flopcast
