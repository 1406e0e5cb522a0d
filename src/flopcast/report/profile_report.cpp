#include "flopcast/report/profile_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "flopcast/compiler/source.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/graph/attributes.hpp"
#include "flopcast/profile/advice.hpp"
#include "flopcast/profile/summary.hpp"
#include "flopcast/report/roofline_chart.hpp"
#include "flopcast/report/verdict_report.hpp"

namespace flopcast {
namespace {

constexpr double million = 1e6;
constexpr std::size_t detailed_chips = 4, charted_chips = 12, name_width = 44, roofline_points = 40;

std::string source_of(const Origin& origin) {
  if (origin.file.empty()) return "";
  return printable(
      fmt::format("{}:{}", origin.file.substr(origin.file.rfind('/') + 1), origin.line));
}

std::string shortened(std::string_view name) {
  if (name.size() <= name_width) return printable(name);
  std::size_t start = name.size() - name_width + 3;
  while (start < name.size() && (name[start] & 0xc0) == 0x80) ++start;  // Not inside a character.
  return "..." + printable(name.substr(start));
}

std::string_view kind_of(const KernelProfile& kernel) {
  const bool own_name = kernel.kind >= StepKind::library;
  return own_name ? kernel.operation : name(kernel.alone.routine);
}

std::string machine(const Profile& profile) {
  const Chip& chip = *profile.target.chip;
  if (profile.chips() < 1)
    return fmt::format("one of the {} devices of a {}", chip.devices, chip.name);
  return profile.chips() == 1 ? chip.name : fmt::format("{:g} x {}", profile.chips(), chip.name);
}

std::string headline(const ProgramComparison& comparison) {
  const Profile& first = comparison.chips[0].profile;
  const std::string outcome =
      fmt::format("{} ({})", show(first.time.value), show_range(first.time));
  if (const std::string why = first.obstacle(); !why.empty()) {
    return fmt::format(
        "It cannot run as it is on {}: {}. If it could, a call would take {}.",
        comparison.chips.size() == 1 ? machine(first) : "any of these; on " + machine(first), why,
        outcome);
  }
  if (comparison.chips.size() == 1) {
    return fmt::format("A call takes {} on {} with {}, and needs {} of memory.", outcome,
                       machine(first), first.target.stack->name, show(Bytes(first.memory.peak)));
  }
  std::string text = fmt::format("The quickest is {}, at {} a call.", machine(first), outcome);
  const ProfiledChip* cheapest = nullptr;
  for (const ProfiledChip& chip : comparison.chips) {
    if (!chip.cost_of_calls(1) || !chip.profile.obstacle().empty()) continue;
    if (cheapest == nullptr || chip.cost_of_calls(1)->value < cheapest->cost_of_calls(1)->value)
      cheapest = &chip;
  }
  if (cheapest == nullptr) return text;
  const Ranged<Dollars> cost = *cheapest->cost_of_calls(million);
  return text + fmt::format(" The cheapest is {}, at {} ({}) for a million calls{}.",
                            machine(cheapest->profile), show(cost.value), show_range(cost),
                            cheapest->profile.confidence.measurements == 0
                                ? ", but no published run backs it"
                                : "");
}

Grid chips_grid(const ProgramComparison& comparison) {
  Grid grid{.columns = {"chip", "stack", "time", "80% range", "peak memory", "runs", "util.",
                        "kernels", "1M calls", "offer"}};
  for (const ProfiledChip& chip : comparison.chips) {
    const Profile& profile = chip.profile;
    const auto cost = chip.cost_of_calls(million);
    grid.rows.push_back(
        {profile.target.chip->id + (profile.confidence.measurements == 0 ? "*" : ""),
         profile.target.stack->name, show(profile.time.value), show_range(profile.time),
         show(Bytes(profile.memory.peak)), profile.obstacle().empty() ? "yes" : "no",
         show_percent(utilisation(profile)), show_short(profile.launches),
         cost ? show(cost->value) : "unknown",
         cost ? describe(chip.candidate.offers[0]) : "no price"});
  }
  return grid;
}

Grid kernels_grid(const Profile& profile, std::size_t top) {
  std::vector<std::string> shares;
  for (const auto& [part, time] : breakdown(profile)) {
    if (time > 0.005 * profile.time.value)
      shares.push_back(fmt::format("{} {}", part, show_percent(time / profile.time.value)));
  }
  const std::vector<KernelGroup> groups = costliest(profile, top);
  const bool sourced = std::ranges::any_of(
      groups, [](const KernelGroup& group) { return !group.first->origin.file.empty(); });
  Grid grid{.title = fmt::format("On {}: {}", profile.target.chip->id, join(shares)),
            .columns = {"costliest kernels", "kind", "work", "calls", "time", "share", "bound by"}};
  if (sourced) grid.columns.emplace_back("source");
  for (const KernelGroup& group : groups) {
    const KernelProfile& kernel = *group.first;
    auto& row = grid.rows.emplace_back(std::vector<std::string>{
        shortened(group.name), shortened(kind_of(kernel)), describe(kernel.kernel),
        show_short(group.calls), show(group.time), show_percent(group.time / profile.time.value),
        std::string(name(kernel.cost.bound))});
    if (sourced) row.push_back(source_of(kernel.origin));
  }
  return grid;
}

Chart cost_against_time(const ProgramComparison& comparison) {
  Chart chart{.title = "Cost against time",
              .x_label = "milliseconds a call",
              .y_label = "US dollars for a million calls",
              .log_x = true,
              .log_y = true};
  for (const ProfiledChip& chip : comparison.chips) {
    const auto cost = chip.cost_of_calls(million);
    if (!cost || !chip.profile.obstacle().empty()) continue;
    const Ranged<Seconds>& time = chip.profile.time;
    const Chip& used = *chip.profile.target.chip;
    chart.series.push_back(
        {used.id,
         std::string(name(used.kind)),
         {{machine(chip.profile), time.value / unit::ms, cost->value.value(), time.low / unit::ms,
           time.high / unit::ms, cost->low.value(), cost->high.value()}}});
  }
  if (chart.series.size() == 1) chart.series.clear();  // There is nothing to compare.
  return chart;
}

Value kernel_record(const KernelProfile& kernel) {
  const Work done = work(kernel.kernel);
  return Value::object({{"name", printable(kernel.name())},
                        {"source", source_of(kernel.origin)},
                        {"kind", printable(kind_of(kernel))},
                        {"work", describe(kernel.kernel)},
                        {"calls", kernel.calls},
                        {"time_s", kernel.total().value()},
                        {"bound", name(kernel.cost.bound)},
                        {"flops", done.matrix_flops},
                        {"bytes", sum(done.bytes_read, done.bytes_written)}});
}

Value kernel_records(const Profile& profile, std::size_t most) {
  std::vector<const KernelProfile*> kernels;
  for (const KernelProfile& kernel : profile.kernels) {
    if (kernel.calls > 0) kernels.push_back(&kernel);
  }
  std::ranges::stable_sort(kernels, std::greater{}, &KernelProfile::total);
  Value records = Value::array();
  for (std::size_t i = 0; i < std::min(most, kernels.size()); ++i)
    records.push(kernel_record(*kernels[i]));
  return records;
}

Value record(const ProfiledChip& chip) {
  const Profile& profile = chip.profile;
  const Target& target = profile.target;
  Value data = Value::object({{"chip", target.chip->id},
                              {"stack", target.stack->name},
                              {"precision", target.precision ? name(*target.precision) : Value()},
                              {"devices", profile.devices}});
  add_ranged(data, "time_s", profile.time);
  data.set("host_wait_s", profile.host_wait.value())
      .set("network_wait_s", profile.network_wait.value());
  data.set("matmul_flops", profile.matmul_flops).set("utilisation", utilisation(profile));
  data.set("peak_memory_bytes", profile.memory.peak)
      .set("argument_bytes", profile.memory.arguments);
  data.set("fits", profile.fits()).set("runs", profile.obstacle().empty());
  data.set("launches", profile.launches).set("device_energy_j", profile.energy.value());
  const auto cost = chip.cost_of_calls(million);
  data.set("usd_per_million_calls", cost ? cost->value.value() : Value());
  add_offer(data, cost ? chip.candidate.offers[0] : Offer{});
  data.set("measurements", profile.confidence.measurements);
  Value advice = Value::array(), unmodelled = Value::array();
  for (const auto& [topic, text, lost] : profile.advice) {
    advice.push(Value::object(
        {{"topic", topic}, {"text", text}, {"cost_s", lost > Seconds{} ? lost.value() : Value()}}));
  }
  for (const UnmodelledOperation& operation : profile.not_modelled) unmodelled.push(operation.name);
  data.set("advice", std::move(advice)).set("not_modelled", std::move(unmodelled));
  return data.set("unknown_trip_counts", profile.open_loops);
}

Notes assumptions(const ProgramComparison& comparison) {
  const Profile& first = comparison.chips[0].profile;
  Notes notes{
      "Assumed",
      {fmt::format(
          "A call among many, already compiled, with its inputs on the device, in {}. It has {} in "
          "matmuls and convolutions{}; a matmul's work is rows x columns x depth.",
          first.target.precision ? name(*first.target.precision) : "the program's own types",
          show(Flops(first.matmul_flops)), first.devices > 1 ? " on each device" : "")}};
  const auto unmeasured = [](const ProfiledChip& chip) {
    return chip.profile.confidence.measurements == 0;
  };
  if (std::ranges::any_of(comparison.chips, unmeasured)) {
    notes.items.emplace_back(
        "* No published program backs this chip and stack, so its range is wider.");
  }
  if (comparison.chips.size() > detailed_chips) {
    notes.items.push_back(fmt::format(
        "Name up to {} chips with --chip to see each one's kernels and advice.", detailed_chips));
  }
  return notes;
}

}  // namespace

Chart time_chart(const std::vector<const Profile*>& profiles) {
  Chart chart{.kind = Chart::Kind::stacked_bars,
              .title = "Where the time goes",
              .y_label = "milliseconds a call"};
  for (const Profile* profile : profiles) {
    for (const auto& [part, time] : breakdown(*profile)) {
      auto series = std::ranges::find(chart.series, part, &Chart::Series::name);
      if (series == chart.series.end()) series = chart.series.insert(series, {std::string(part)});
      series->points.push_back({.label = profile->target.chip->id, .y = time / unit::ms});
    }
  }
  return chart;
}

Chart memory_chart(const std::vector<const Profile*>& profiles) {
  const bool large = Bytes(profiles.front()->memory.peak) >= unit::GiB;
  const Bytes size = large ? unit::GiB : unit::MiB;
  Chart chart{.kind = Chart::Kind::stacked_bars,
              .title = "Where a device's memory goes, at its fullest",
              .y_label = large ? "GiB" : "MiB",
              .series = {{"weights, state and inputs"}, {"intermediates and results"}}};
  std::map<std::pair<Count, Count>, std::vector<std::string>> chips_by_need;
  for (const Profile* profile : profiles) {
    chips_by_need[{profile->memory.peak, profile->memory.arguments}].push_back(
        profile->target.chip->id);
  }
  for (const auto& [need, chips] : chips_by_need) {
    const Bytes peak(need.first), arguments(need.second);
    const std::string label =
        chips.size() <= 2 ? join(chips) : fmt::format("{} and {} more", chips[0], chips.size() - 1);
    chart.series[0].points.push_back({.label = label, .y = arguments / size});
    chart.series[1].points.push_back({.label = label, .y = (peak - arguments) / size});
  }
  return chart;
}

Chart roofline_chart(const Profile& profile) {
  Roofline::Phase all{"the costliest kernels"};
  for (const KernelGroup& group : costliest(profile, roofline_points)) {
    all.kernels.push_back(
        {shortened(group.name), work(group.first->kernel), group.first->cost.time});
  }
  return roofline_chart(Roofline{profile.target.chip, peak_of(profile), {all}});
}

std::vector<std::string> program_warnings(const Module& program) {
  if (!awaits_partitioning(program)) return {};
  return {fmt::format(
      "{} is sharded over {} devices but not partitioned yet, so it is timed whole on one. "
      "For one device's share and its collectives, import it with flopcast.from_jax",
      program.origin, device_count(program))};
}

Document profile_report(const Module& program, const ProgramComparison& comparison, Count top) {
  const ProfiledChip& first = comparison.chips[0];
  std::vector<const Profile*> charted;
  for (const ProfiledChip& chip : comparison.chips) {
    if (charted.size() < charted_chips) charted.push_back(&chip.profile);
  }
  Document document{
      .title = "Profile of " + printable(program.name.empty() ? program.origin : program.name),
      .blocks = {Headline{headline(comparison)}, cost_against_time(comparison),
                 chips_grid(comparison), time_chart(charted), memory_chart(charted)},
      .data = record(first),
      .records = comparison.chips.size() == 1 ? "kernels" : "chips",
      .warnings = program_warnings(program)};
  const auto shown = static_cast<std::size_t>(top);
  Value chips = Value::array();
  for (const ProfiledChip& chip : comparison.chips) {
    chips.push(record(chip).set("kernels", kernel_records(chip.profile, shown)));
    if (comparison.chips.size() > detailed_chips && &chip != &first) continue;
    document.blocks.emplace_back(kernels_grid(chip.profile, shown));
    document.blocks.emplace_back(roofline_chart(chip.profile));
    Notes advice{"What suits " + chip.profile.target.chip->id + " badly"};
    for (const Advice& item : chip.profile.advice) advice.items.push_back(item.text);
    if (!advice.items.empty()) document.blocks.emplace_back(std::move(advice));
  }
  if (!comparison.rejected.empty()) document.blocks.emplace_back(left_out(comparison.rejected));
  document.blocks.emplace_back(assumptions(comparison));
  document.data.set("verdict", headline(comparison)).set("chips", std::move(chips));
  document.data.set("rejected", to_value(comparison.rejected));
  document.data.set("kernels", kernel_records(first.profile, first.profile.kernels.size()));
  for (const UnmodelledOperation& operation : first.profile.not_modelled) {
    document.warnings.push_back(operation.name + " is not modelled");
  }
  for (const std::string& loop : first.profile.open_loops) {
    document.warnings.push_back(
        fmt::format("the trip count of {} is unknown; {} is assumed (--trips)", loop,
                    first.profile.target.assumed_trips));
  }
  return document;
}

}  // namespace flopcast
