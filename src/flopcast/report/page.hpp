// A result as one page that needs nothing else. Its words and tables are written here, and only its
// charts are left to a script (web/charts.js).
#pragma once

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

// `catalog` is the one that the result was made from; it gives the sources.
std::string to_page(const Document& document, const std::string& command_line,
                    const Catalog& catalog);

}  // namespace flopcast
