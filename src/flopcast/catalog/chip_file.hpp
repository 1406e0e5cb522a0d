// Chip files, built-in and the user's: docs/catalogue.md gives the format.
#pragma once

#include "flopcast/catalog/catalog.hpp"

namespace flopcast {

// A file that says `like = "h100"` starts from that chip of `known` and gives only what differs.
Chip parse_chip(std::string_view text, const std::string& origin, const Catalog& known);

}  // namespace flopcast
