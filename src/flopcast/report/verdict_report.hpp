// The parts of a comparison that read the same for training, serving and programs.
#pragma once

#include "flopcast/planner/market.hpp"
#include "flopcast/planner/verdict.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

// "It is 71% likely to be the cheapest." and, where that is low, what to measure.
std::string certainty(const Verdict& verdict);

// TPU against GPU: anywhere, within Google Cloud, and the break-even price. `per` follows each
// cost, as in " per million tokens".
std::vector<std::string> comparisons(const Verdict& verdict, std::string_view per = "");

// Sets `verdict` (the sentence), `recommended` and `comparison` in a result.
void add_verdict(Value& data, const std::string& sentence, const Verdict& verdict);

// Sets `key`, `key_low` and `key_high`, in units of `unit`.
template <class T>
void add_ranged(Value& data, const std::string& key, const Ranged<T>& figure, T unit = T(1)) {
  data.set(key, figure.value / unit).set(key + "_low", figure.low / unit);
  data.set(key + "_high", figure.high / unit);
}

// Sets the provider, region, instance, term, price and its date; null for an unpriced chip.
void add_offer(Value& data, const Offer& offer);
std::string describe(const Offer& offer);  // "gcp $4.20/h 2026-10"

Notes left_out(const std::vector<Rejection>& rejected);  // One line a reason.
Value to_value(const std::vector<Rejection>& rejected);

}  // namespace flopcast
