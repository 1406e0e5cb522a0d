#include "flopcast/report/kernel_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr double calls_priced = 1e6;

std::string description(const Matmul& matmul) {
  return fmt::format(
      "{}{} x {} x {} matmul in {}{}",
      matmul.batch > 1 ? fmt::format("Batch of {}: ", show_count(matmul.batch)) : "",
      show_count(matmul.m), show_count(matmul.n), show_count(matmul.k), name(matmul.activations),
      matmul.weights == matmul.activations ? ""
                                           : fmt::format(" with {} weights", name(matmul.weights)));
}

std::string description(const Attention& attention) {
  return fmt::format(
      "{}{}{}attention in {}: batch {}, {} {} on {} {} keys{}, {} heads of {} ({} for keys)",
      attention.backward ? "Backward " : "Forward ", attention.paged ? "paged " : "",
      attention.causal ? "causal " : "", name(attention.format), show_count(attention.batch),
      show_count(attention.q_len), attention.q_len == 1 ? "query" : "queries",
      show_count(attention.kv_len), name(attention.kv_format),
      attention.window > 0 ? fmt::format(" in a window of {}", show_count(attention.window)) : "",
      attention.heads, attention.qk_dim, attention.kv_heads);
}

std::string description(const Collective& collective) {
  constexpr std::array names{"All-reduce", "All-gather", "Reduce-scatter", "All-to-all", "Send"};
  return fmt::format("{} of {} on {} chips", names[static_cast<std::size_t>(collective.op)],
                     show(Bytes(collective.bytes)), show_count(collective.ranks));
}

// The kernel, and what its figures are measured against.
struct Subject {
  std::string title;
  bool collective = false;
  Flops flops;
  Bytes bytes;  // Of a collective: what each chip must send, as in nccl-tests' bus bandwidth.
  Format format = Format::bf16;
};

Subject subject_of(const Kernel& kernel) {
  if (const auto* collective = std::get_if<Collective>(&kernel)) {
    const double passes = collective->op == CollectiveOp::all_reduce ? 2 : 1;
    return {description(*collective),
            true,
            {},
            passes * ratio(collective->ranks - 1, collective->ranks) * Bytes(collective->bytes)};
  }
  const Work needed = work(kernel);
  const Flops flops(needed.matrix_flops);
  const Bytes bytes(sum(needed.bytes_read, needed.bytes_written));
  if (const auto* matmul = std::get_if<Matmul>(&kernel)) {
    return {description(*matmul), false, flops, bytes, matmul->activations};
  }
  const auto& attention = std::get<Attention>(kernel);
  return {description(attention), false, flops, bytes, attention.format};
}

double share_of_peak(const Subject& subject, const KernelOnChip& result) {
  return subject.flops / result.cost.time / result.chip->peak(result.arithmetic);
}

std::optional<double> dollars(const KernelOnChip& result) {
  return result.price ? std::optional(calls_priced * result.price->value()) : std::nullopt;
}

Value record(const Subject& subject, const KernelOnChip& result) {
  const KernelCost& cost = result.cost;
  Value data = Value::object({{"chip", result.chip->id},
                              {"kind", name(result.chip->kind)},
                              {"time_us", cost.time / unit::us},
                              {"time_us_low", result.time.low / unit::us},
                              {"time_us_high", result.time.high / unit::us},
                              {"bound", name(cost.bound)},
                              {"latency_us", cost.latency / unit::us}});
  data.append(subject.collective ? "bus_gb_per_s" : "memory_gb_per_s",
              subject.bytes / cost.time / unit::GB_per_s);
  if (!subject.collective) {
    data.append("compute_us", cost.compute / unit::us)
        .append("memory_us", cost.memory / unit::us)
        .append("arithmetic", name(result.arithmetic))
        .append("tflops", subject.flops / cost.time / unit::TFLOP_per_s)
        .append("share_of_peak", share_of_peak(subject, result))
        .append("energy_j", cost.energy.value());
  }
  data.append("usd_per_million_calls", dollars(result))
      .append("provider", result.offer ? Value(result.offer->provider) : Value())
      .append("price_date", result.offer ? Value(result.offer->date) : Value())
      .append("measurements", result.confidence.measurements);
  return data;
}

Grid grid_of(const Subject& subject, const std::vector<KernelOnChip>& results) {
  Grid grid{"", {"chip", "time", "80% range", "bound"}};
  const auto add = [](std::vector<std::string>& row, std::initializer_list<std::string> cells) {
    row.insert(row.end(), cells);
  };
  subject.collective ? add(grid.columns, {"bus bandwidth", "latency"})
                     : add(grid.columns, {"TFLOP/s", "of peak", "of bandwidth", "energy"});
  add(grid.columns, {"$/M calls", "at"});
  for (const KernelOnChip& result : results) {
    const Seconds time = result.cost.time;
    std::vector<std::string>& row = grid.rows.emplace_back();
    add(row,
        {result.chip->id + (result.confidence.measurements > 0 ? "" : "*"), show(time),
         "±" + show_percent(result.time.high / time - 1), std::string(name(result.cost.bound))});
    subject.collective
        ? add(row, {show(subject.bytes / time), show(result.cost.latency)})
        : add(row, {show_figure(subject.flops / time / unit::TFLOP_per_s),
                    show_percent(share_of_peak(subject, result)),
                    show_percent(subject.bytes / time / result.chip->memory_bandwidth),
                    show(result.cost.energy)});
    add(row, {result.price ? show_figure(*dollars(result)) : "-",
              result.offer ? result.offer->provider : "no price"});
  }
  return grid;
}

Headline headline(const std::vector<KernelOnChip>& results) {
  const KernelOnChip& fastest = results.front();
  std::string text = fmt::format("{} {} {} ({}).", fastest.chip->id,
                                 results.size() > 1 ? "is fastest, at" : "takes",
                                 show(fastest.cost.time), show_range(fastest.time));
  const KernelOnChip& cheapest = *std::ranges::min_element(
      results, {}, [](const KernelOnChip& result) { return dollars(result).value_or(HUGE_VAL); });
  if (results.size() > 1 && cheapest.price) {
    text += fmt::format(" {} is cheapest, at {} a million calls.", cheapest.chip->id,
                        show(calls_priced * *cheapest.price));
  }
  return {text};
}

Chart chart_of(const std::vector<KernelOnChip>& results) {
  Chart chart{.title = "Time and price",
              .x_label = "time (µs)",
              .y_label = "dollars a million calls",
              .log_x = true,
              .log_y = true};
  for (const KernelOnChip& result : results) {
    if (!result.price) continue;
    const Ranged<double> price = result.confidence.range(*dollars(result));
    chart.series.push_back(
        {result.chip->id,
         std::string(name(result.chip->kind)),
         {{result.chip->id, result.cost.time / unit::us, price.value, result.time.low / unit::us,
           result.time.high / unit::us, price.low, price.high}}});
  }
  return chart;
}

Notes notes_of(const Subject& subject, const std::vector<KernelOnChip>& results) {
  std::vector<std::string> widened, shared;
  bool unmeasured = false;
  for (const KernelOnChip& result : results) {
    unmeasured = unmeasured || result.confidence.measurements == 0;
    if (subject.collective) continue;
    if (result.arithmetic != subject.format) {
      widened.push_back(fmt::format("{} in {}", result.chip->id, name(result.arithmetic)));
    }
    if (result.chip->devices > 1) shared.push_back(result.chip->id);
  }
  Notes notes{"Notes"};
  notes.items.push_back(
      subject.collective
          ? "Nothing else uses the links. Hosts are joined by each chip's usual network."
          : fmt::format("The work is {} and {}. It runs alone, with its operands in memory; the "
                        "host's time to issue it is left out, and so is the host's energy.",
                        show(subject.flops), show(subject.bytes)));
  if (unmeasured) notes.items.emplace_back("* No kernel of this kind was measured on this chip.");
  if (!widened.empty()) {
    notes.items.push_back(fmt::format("Chips without {} compute in another format: {}.",
                                      name(subject.format), join(widened)));
  }
  if (!shared.empty()) {
    notes.items.push_back(fmt::format(
        "A chip of several devices ({}) shares the work between them, without communication.",
        join(shared)));
  }
  return notes;
}

}  // namespace

Document kernel_report(const KernelComparison& comparison) {
  const Subject subject = subject_of(comparison.kernel);
  Value chips = Value::array(), rejected = Value::array();
  for (const KernelOnChip& result : comparison.chips) chips.push(record(subject, result));
  Notes left_out{"Left out"};
  for (const auto& [chip, reason] : comparison.rejected) {
    rejected.push(Value::object({{"chip", chip}, {"reason", reason}}));
    left_out.items.push_back(fmt::format("{}: {}", chip, reason));
  }
  Document document{.title = subject.title, .records = "chips"};
  document.data.append("kernel", subject.title)
      .append("flops", subject.flops.value())
      .append("bytes", subject.bytes.value())
      .append("chips", std::move(chips))
      .append("rejected", std::move(rejected));
  document.blocks = {headline(comparison.chips), grid_of(subject, comparison.chips)};
  if (Chart chart = chart_of(comparison.chips); chart.series.size() > 1) {
    document.blocks.emplace_back(std::move(chart));
  }
  document.blocks.emplace_back(notes_of(subject, comparison.chips));
  if (!left_out.items.empty()) document.blocks.emplace_back(std::move(left_out));
  return document;
}

}  // namespace flopcast
