#include "flopcast/planner/inspection.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/work_loop.hpp"
#include "flopcast/serving/fewest.hpp"
#include "flopcast/training/fewest.hpp"

namespace flopcast {
namespace {

constexpr Count usual_context = 8192, longest_context = Count{1} << 24;

Count choose_context(const Architecture& model, std::optional<Count> asked) {
  const Count limit = model.context_limit;
  if (!asked) return limit > 0 ? std::min(limit, usual_context) : usual_context;
  if (*asked > longest_context) {
    refuse("--context {} is beyond the limit of {} tokens", show_count(*asked),
           show_count(longest_context));
  }
  if (limit > 0 && *asked > limit) {
    refuse(
        "--context {} is beyond the model's limit of {} tokens; shorten it, or stretch the "
        "model with --set context={}",
        show_count(*asked), show_count(limit), *asked);
  }
  return *asked;
}

double image_flops(const Architecture& model) {
  double total = 0;
  for (const Op& op : vision_ops(model, {}, 1)) {
    total += static_cast<double>(work(op.kernel).matrix_flops);
  }
  return total;
}

Count lasting_bytes_per_token(const Architecture& model) {
  return ceil_div(cache_bytes(model, {}, {}, longest_context + usual_context) -
                      cache_bytes(model, {}, {}, longest_context),
                  usual_context);
}

FewestChips fewest(const Architecture& model, const Chip& chip, Count context,
                   const Calibration& calibration) {
  const auto to_train = [&](training::Method method) {
    return training::fewest_chips(model, chip, calibration, method, context);
  };
  const std::optional<Replica> replica = smallest_replica(model, chip, context);
  return {.chip = &chip,
          .serve = replica ? std::optional(replica->chips()) : std::nullopt,
          .qlora = to_train(training::Method::qlora),
          .lora = to_train(training::Method::lora),
          .train = to_train(training::Method::full)};
}

}  // namespace

Inspection inspect(const Architecture& model, std::optional<Count> context,
                   const std::vector<const Chip*>& chips, const Calibration& calibration) {
  const Count length = choose_context(model, context);
  Inspection found{.model = model,
                   .context = length,
                   .parameters = count_parameters(model),
                   .flops = flops_per_token(model, length),
                   .image_flops = image_flops(model),
                   .published_bytes = weight_bytes(model, {}, model.checkpoint),
                   .wide_bytes = weight_bytes(model, {}, {}),
                   .cache_bytes_per_token = cache_bytes_per_token(model),
                   .cache_bytes = cache_bytes(model, {}, {}, length),
                   .state_bytes = cache_bytes(model, {}, {}, 0),
                   .lasting_bytes_per_token = lasting_bytes_per_token(model),
                   .chips = std::vector<FewestChips>(chips.size())};
  parallel_for(chips.size(), [&](std::size_t index) {
    found.chips[index] = fewest(model, *chips[index], length, calibration);
  });
  return found;
}

}  // namespace flopcast
