#include "flopcast/commands/market_options.hpp"

namespace flopcast {

std::vector<Option> market_options() {
  constexpr auto list = Option::Kind::list;
  return {{"chip", "NAME", "Only these chips (h100, trillium, v5p-8) or kinds (tpu, gpu)", list},
          {"chips", "N", "Exactly this many chips"},
          {"provider", "NAME", "Only these providers", list},
          {"region", "NAME", "Only these regions", list},
          {"term", "TERM", "on-demand (the default), spot, flex, 1-year or 3-year"}};
}

Market market_from(const Arguments& arguments) {
  return {.chips = arguments.words("chip"),
          .chip_count = arguments.count("chips"),
          .providers = arguments.words("provider"),
          .regions = arguments.words("region"),
          .term = parse_term(arguments.text("term").value_or("on-demand"))};
}

}  // namespace flopcast
