// From each chip's best plan to one recommendation. Training, serving and programs share it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flopcast/catalog/chip.hpp"
#include "flopcast/catalog/offer.hpp"

namespace flopcast {

struct Contender {
  const Chip* chip = nullptr;
  std::string stack;
  Offer offer;
  Ranged<Dollars> cost;   // Of the same job for all; proportional to the offer's price.
  bool measured = false;  // This chip and stack have end-to-end measurements.
};

// The cheapest TPU against the cheapest GPU.
struct Duel {
  Contender tpu, gpu;
  DollarRate break_even_price() const;  // At which the dearer of the two would cost the same.
  const Contender& dearer() const { return tpu.cost.value > gpu.cost.value ? tpu : gpu; }
  const Contender& cheaper() const { return tpu.cost.value > gpu.cost.value ? gpu : tpu; }
};

struct Verdict {
  std::size_t winner = 0;             // Index of the recommended contender.
  std::vector<double> probabilities;  // Of each being the cheapest.
  std::optional<std::size_t> rival;   // The likeliest of the others to be cheapest.
  std::vector<Contender> contenders;
  std::optional<Duel> anywhere, within_google;
};

// Recommends the cheapest measured contender, or the cheapest of all if none is measured. Errors
// are taken as independent and log-normal. `at_google` holds the best plans on Google's offers.
Verdict judge(std::vector<Contender> contenders, const std::vector<Contender>& at_google);

}  // namespace flopcast
