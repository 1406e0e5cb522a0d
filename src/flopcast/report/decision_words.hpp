// The names and sentences that a decision's blocks and its data share.
#pragma once

#include "flopcast/decision/decision.hpp"

namespace flopcast {

struct ItemName {
  std::string_view key, label;
};

ItemName name_of(Item item);
std::string_view name(BreakEven::Kind kind);

std::string span_of(const Scenario& scenario);  // "12 months"
std::string place_of(const Supply& supply);     // "gcp us-east5", "owned"

// "fine-tune on 16 h100-sxm at aws; chat on up to 40 tpu-v6e at gcp"
std::string summary_of(const Problem& problem, const CostedOption& option);

// "24 on a 1-year commitment from month 1; 3,100 chip-hours on-demand at $2.70"
std::string terms_of(const Problem& problem, const Fleet& fleet);

// The most chips that a workload has at once; for runs, those of one run.
Count most_chips(const Problem& problem, const Placement& placement);

std::string verdict_of(const Decision& decision);
std::vector<std::string> flips_of(const Decision& decision);
std::vector<std::string> assumptions_of(const Decision& decision);

}  // namespace flopcast
