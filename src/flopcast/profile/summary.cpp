#include "flopcast/profile/summary.hpp"

#include <algorithm>
#include <map>

namespace flopcast {
namespace {

std::string without_numbers(std::string_view name) {
  std::string pattern;
  for (const char c : name) {
    const bool digit = c >= '0' && c <= '9';
    if (!digit || !pattern.ends_with('*')) pattern += digit ? '*' : c;
  }
  return pattern;
}

// "blocks.3.fc1" and "blocks.10.fc1" are "blocks.*.fc1". They differ only in their numbers.
std::string common_name(std::string_view a, std::string_view b) {
  constexpr std::string_view digits = "0123456789*";
  std::string common;
  while (!a.empty() && !b.empty()) {
    const auto run = [&](std::string_view text) {
      return text.substr(0, std::max<std::size_t>(text.find_first_not_of(digits), 1));
    };
    const std::string_view mine = run(a), theirs = run(b);
    common += mine == theirs ? mine : "*";
    a.remove_prefix(mine.size());
    b.remove_prefix(theirs.size());
  }
  return common;
}

std::string_view group_of(Routine routine) {
  switch (routine) {
    case Routine::matmul:
    case Routine::attention: return name(routine);
    case Routine::convolution:
    case Routine::grouped_convolution:
    case Routine::depthwise_convolution: return "convolution";
    case Routine::norm:
    case Routine::reduction:
    case Routine::pooling: return "norms and reductions";
    case Routine::pointwise:
    case Routine::shuffle:
    case Routine::relayout: return "elementwise and copies";
    default: return "other";
  }
}

}  // namespace

std::vector<KernelGroup> costliest(const Profile& profile, std::size_t most) {
  std::map<std::tuple<Seconds, Routine, std::string>, KernelGroup> groups;
  for (const KernelProfile& kernel : profile.kernels) {
    if (kernel.calls == 0) continue;
    KernelGroup& group =
        groups[{kernel.cost.time, kernel.alone.routine, without_numbers(kernel.name())}];
    group.name = group.first == nullptr ? kernel.name() : common_name(group.name, kernel.name());
    if (group.first == nullptr) group.first = &kernel;
    group.calls += kernel.calls;
    group.time += kernel.total();
  }
  std::vector<KernelGroup> sorted;
  for (auto& [key, group] : groups) sorted.push_back(std::move(group));
  std::ranges::stable_sort(sorted, std::greater{}, &KernelGroup::time);
  sorted.resize(std::min(sorted.size(), most));
  return sorted;
}

std::vector<std::pair<std::string_view, Seconds>> breakdown(const Profile& profile) {
  std::map<std::string_view, Seconds> parts{{"waiting for the host", profile.host_wait},
                                            {"waiting for the network", profile.network_wait}};
  for (const KernelProfile& kernel : profile.kernels) {
    if (kernel.kind != StepKind::collective)
      parts[group_of(kernel.alone.routine)] += kernel.total();
  }
  std::vector<std::pair<std::string_view, Seconds>> sorted(parts.begin(), parts.end());
  std::erase_if(sorted, [&](const auto& part) { return part.second <= 1e-9 * profile.time.value; });
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& part) { return part.second; });
  return sorted;
}

FlopRate peak_of(const Profile& profile) {
  std::map<Format, Seconds> times{{Format::bf16, Seconds{}}};
  for (const KernelProfile& kernel : profile.kernels) {
    if (const auto* matmul = std::get_if<Matmul>(&kernel.kernel))
      times[matmul->activations] += kernel.total();
  }
  const Chip& chip = *profile.target.chip;
  const Format used =
      std::ranges::max_element(times, {}, [](const auto& part) { return part.second; })->first;
  return chip.peak(Device(chip, {}).arithmetic(used)) / static_cast<double>(chip.devices);
}

double utilisation(const Profile& profile) {
  Flops done;
  for (const KernelProfile& kernel : profile.kernels)
    done += kernel.calls * Flops(work(kernel.kernel).matrix_flops);
  return std::min(done, Flops(profile.matmul_flops)) / profile.time.value / peak_of(profile);
}

}  // namespace flopcast
