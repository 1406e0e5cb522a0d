#include "flopcast/economics/migration.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

// As the chip's name spells it: "NVIDIA".
std::string vendor_of(const Chip& chip) {
  const std::string spelt = chip.name.substr(0, chip.vendor.size());
  return lower(spelt) == chip.vendor ? spelt : chip.vendor;
}

}  // namespace

double Migration::weeks() const {
  double total = 0;
  for (const Task& task : tasks) total += task.weeks;
  return total;
}

Migration migration(const Team& team, const std::vector<Destination>& destinations,
                    const Effort& effort) {
  Migration result;
  // Workloads that need the same task share it.
  const auto add = [&](double weeks, std::string what) {
    if (weeks > 0 && std::ranges::count(result.tasks, what, &Migration::Task::what) == 0) {
      result.tasks.push_back({std::move(what), weeks});
    }
  };
  std::set<std::string_view> vendors;
  for (const auto& [model, chip, provider, framework] : destinations) {
    if (chip == nullptr) {
      add(effort.api, fmt::format("move {} to a hosted API", model));
      continue;
    }
    vendors.insert(chip->vendor);
    const bool new_vendor = team.chip != nullptr && team.chip->vendor != chip->vendor;
    if (new_vendor) add(effort.vendor, fmt::format("learn {}'s chips and tools", vendor_of(*chip)));
    if (!framework.empty() && !team.framework.empty() && framework != team.framework) {
      add(effort.port, fmt::format("port the training of {} to {}", model, framework));
    } else if (new_vendor && framework.empty()) {
      add(effort.engine, fmt::format("qualify {} on {}'s serving engine", model, vendor_of(*chip)));
    } else if (team.chip != nullptr && team.chip != chip) {
      add(effort.retune, fmt::format("tune {} on {}", model, chip->id));
    }
    if (team.cuda_kernels > 0 && chip->vendor != cuda_vendor) {
      const double each = chip->kind == ChipKind::tpu ? effort.tpu_kernel : effort.gpu_kernel;
      add(each * static_cast<double>(team.cuda_kernels),
          fmt::format("rewrite the CUDA kernels for {}'s chips", vendor_of(*chip)));
    }
    // A quote that names no provider is taken to be from today's.
    if (provider == team.provider || provider == "quote") continue;
    if (provider == own_premises) {
      add(effort.own_cluster, "set up a cluster of your own");
    } else if (!team.provider.empty()) {
      add(effort.provider, fmt::format("start with {}", provider));
    }
  }
  if (vendors.size() > 1) {
    result.lasting_engineers =
        effort.second_vendor_engineers * static_cast<double>(vendors.size() - 1);
  }
  return result;
}

}  // namespace flopcast
