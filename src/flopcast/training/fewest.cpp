#include "flopcast/training/fewest.hpp"

#include <algorithm>

#include "flopcast/model/memory.hpp"
#include "flopcast/training/search.hpp"
#include "flopcast/training/state.hpp"

namespace flopcast::training {

std::optional<Count> fewest_chips(const Architecture& model, const Chip& chip,
                                  const Calibration& calibration, Method method,
                                  Count sequence_length) {
  constexpr Count most_chips = 1 << 16;
  Job job{.model = &model, .sequence_length = sequence_length, .method = method};
  const std::optional<Format> precision = precision_on(chip, job.precision);
  if (!precision) return std::nullopt;
  const Device device(chip, calibration);
  PassesCache cache(job, device);
  const auto parameters = static_cast<double>(count_parameters(model).total);
  const Count linked = std::max(chip.interconnect.domain_chips, chip.chips_per_host);
  StepFit any_fit;
  any_fit.slowdown.fill(1);

  for (Count chips = 1; chips <= (chip.scale_out > Bandwidth{} ? most_chips : linked); chips *= 2) {
    job.global_batch = chips * chip.devices;
    for (const Stack& stack : stacks()) {
      if (!stack.planned_on(chip) || std::ranges::count(stack.methods, method) == 0) continue;
      if (least_state(job, stack, parameters) > static_cast<double>(chips) * chip.memory) continue;
      const Machine machine{device, Fabric(chip, calibration, {.chips = chips})};
      const SearchRules rules{.pins = {.micro_batch = 1}, .first_found = true};
      if (search_layouts({job, stack, machine, any_fit}, cache, rules).best) return chips;
    }
  }
  return std::nullopt;
}

}  // namespace flopcast::training
