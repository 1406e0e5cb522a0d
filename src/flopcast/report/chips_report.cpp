#include "flopcast/report/chips_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

const Offer* cheapest_on_demand(const Catalog& catalog, const Chip& chip) {
  const Offer* best = nullptr;
  for (const Offer& offer : catalog.offers) {
    if (offer.chip != chip.id || offer.term != Term::on_demand) continue;
    if (best == nullptr || offer.price < best->price) best = &offer;
  }
  return best;
}

template <class Figure>
Value known(const std::optional<Figure>& figure) {
  return figure ? Value(figure->value()) : Value();
}

std::vector<std::string> shape_names(const Interconnect& net) {
  std::vector<std::string> names;
  for (const auto& shape : net.slice_shapes) names.push_back(shape_name(shape, net.torus_axes));
  return names;
}

Value interconnect_data(const Interconnect& net) {
  return Value::object({{"topology", name(net.topology)},
                        {"domain_chips", net.domain_chips},
                        {"links", net.links},
                        {"link_gb_per_s", net.link_bandwidth / unit::GB_per_s},
                        {"gb_per_s", net.bandwidth / unit::GB_per_s},
                        {"in_switch_reduction", net.in_switch_reduction},
                        {"slice_shapes", shape_names(net)}});
}

Value chip_data(const Chip& chip, const Offer* offer) {
  Value peaks = Value::object();
  for (const Format format : all_formats) {
    peaks.append(name(format), chip.has(format) ? chip.peak(format) / unit::TFLOP_per_s : Value());
  }
  return Value::object({
      {"chip", chip.id},
      {"name", chip.name},
      {"kind", name(chip.kind)},
      {"vendor", chip.vendor},
      {"family", chip.family},
      {"year", chip.year > 0 ? chip.year : Value()},
      {"availability", name(chip.availability)},
      {"aliases", chip.aliases},
      {"devices", chip.devices},
      {"cores", chip.cores},
      {"clock_mhz", chip.clock.value() / 1e6},
      {"peak_tflops", peaks},
      {"vector_tflops", chip.vector_peak / unit::TFLOP_per_s},
      {"memory_gib", chip.memory / unit::GiB},
      {"memory_gb_per_s", chip.memory_bandwidth / unit::GB_per_s},
      {"power_limit_w", known(chip.power_limit)},
      {"mean_power_w", known(chip.mean_power)},
      {"host_power_w", chip.host_power.value()},
      {"interconnect", interconnect_data(chip.interconnect)},
      {"chips_per_host", chip.chips_per_host},
      {"scale_out_gbps", chip.scale_out / unit::Gbit_per_s},
      {"usd_per_chip_hour", offer != nullptr ? offer->price / unit::usd_per_hour : Value()},
  });
}

// Leads a figure with ~ if any of its fields is an estimate.
std::string marked(const Chip& chip, std::initializer_list<std::string_view> fields,
                   const std::string& text) {
  const bool estimate = std::ranges::any_of(chip.sources, [&](const SourcedFact& fact) {
    return fact.basis == Basis::estimate && std::ranges::count(fields, fact.field) > 0;
  });
  return estimate ? "~" + text : text;
}

std::string peak_cell(const Chip& chip, std::initializer_list<Format> formats) {
  for (const Format format : formats) {
    if (!chip.has(format)) continue;
    return marked(chip, {fmt::format("peak_tflops.{}", name(format))},
                  show_figure(chip.peak(format) / unit::TFLOP_per_s));
  }
  return "-";
}

std::string domain_text(const Interconnect& net) {
  switch (net.topology) {
    case Topology::none: return "none";
    case Topology::pcie: return "PCIe";
    case Topology::torus:
      return fmt::format("{}D torus of {}", net.torus_axes, show_count(net.domain_chips));
    case Topology::switched: return "switch of " + show_count(net.domain_chips);
    case Topology::mesh: return "mesh of " + show_count(net.domain_chips);
  }
  return "";
}

Facts compute_facts(const Chip& chip) {
  Facts facts{"Compute (dense peaks)"};
  for (const Format format : all_formats) {
    if (!chip.has(format)) continue;
    facts.items.emplace_back(
        name(format),
        marked(chip, {fmt::format("peak_tflops.{}", name(format))}, show(chip.peak(format))));
  }
  facts.items.emplace_back("vector", marked(chip, {"vector_tflops"}, show(chip.vector_peak)));
  std::string cores =
      fmt::format("{} at {} MHz", marked(chip, {"cores"}, show_count(chip.cores)),
                  marked(chip, {"clock_mhz"}, show_figure(chip.clock.value() / 1e6)));
  if (chip.array_size > 0) {
    cores += fmt::format(", each with {0} systolic array(s) of {1}x{1}", chip.matrix_units_per_core,
                         chip.array_size);
  }
  if (chip.devices > 1) cores += fmt::format("; software sees {} devices", chip.devices);
  facts.items.emplace_back("cores", cores);
  return facts;
}

Facts memory_facts(const Chip& chip) {
  Facts facts{"Memory",
              {{"size", marked(chip, {"memory_gib"}, show(chip.memory))},
               {"bandwidth", marked(chip, {"memory_gb_per_s"}, show(chip.memory_bandwidth))},
               {"in each core", marked(chip, {"core_memory_kib"}, show(chip.core_memory))}}};
  if (chip.shared_cache > Bytes{}) {
    facts.items.emplace_back("shared cache",
                             marked(chip, {"shared_cache_mib"}, show(chip.shared_cache)));
  }
  return facts;
}

Facts network_facts(const Chip& chip) {
  const Interconnect& net = chip.interconnect;
  Facts facts{"Network (each way, for one chip)", {{"between chips", domain_text(net)}}};
  if (net.links > 0) {
    facts.items.emplace_back("links",
                             marked(chip, {"interconnect.links", "interconnect.link_gb_per_s"},
                                    fmt::format("{} x {} = {}", net.links, show(net.link_bandwidth),
                                                show(net.bandwidth))));
  }
  if (!net.slice_shapes.empty()) facts.items.emplace_back("slices", join(shape_names(net), " "));
  facts.items.emplace_back(
      "to the host",
      fmt::format("{}, {} a host", marked(chip, {"host_link_gb_per_s"}, show(chip.host_link)),
                  marked(chip, {"chips_per_host"}, show_count(chip.chips_per_host))));
  if (chip.scale_out > Bandwidth{}) {
    facts.items.emplace_back(
        "scale-out", marked(chip, {"scale_out_gbps"},
                            show_figure(chip.scale_out / unit::Gbit_per_s) + " Gbit/s, usually"));
  }
  return facts;
}

Facts cost_facts(const Chip& chip, const Offer* offer) {
  Facts facts{"Power and price"};
  const auto add = [&](const char* label, std::string_view field, const auto& figure) {
    if (figure) facts.items.emplace_back(label, marked(chip, {field}, show(*figure)));
  };
  if (!chip.power_limit) facts.items.emplace_back("power limit", "not published");
  add("power limit", "power_limit_w", chip.power_limit);
  add("mean in use", "mean_power_w", chip.mean_power);
  add("idle", "idle_power_w", chip.idle_power);
  add("share of host", "host_power_w", std::optional(chip.host_power));
  add("to buy", "purchase_usd", chip.purchase_price);
  facts.items.emplace_back(
      "on demand", offer == nullptr
                       ? "no known price"
                       : fmt::format("from {} a chip-hour ({}, {}); see `flopcast prices {}`",
                                     show(offer->price * unit::hour), offer->provider,
                                     offer->date.empty() ? "undated" : offer->date, chip.id));
  return facts;
}

Notes source_notes(const Chip& chip) {
  Notes notes{"Sources (~ above marks an estimate)"};
  std::vector<std::string> fields;
  for (std::size_t i = 0; i < chip.sources.size(); ++i) {
    const SourcedFact& fact = chip.sources[i];
    fields.push_back(fact.field);
    const SourcedFact* next = i + 1 < chip.sources.size() ? &chip.sources[i + 1] : nullptr;
    if (next != nullptr && next->source == fact.source && next->basis == fact.basis) continue;
    notes.items.push_back(fmt::format("{} ({}): {}", join(fields), name(fact.basis), fact.source));
    fields.clear();
  }
  return notes;
}

std::string caveat(Availability availability) {
  switch (availability) {
    case Availability::released: return "";
    case Availability::thinly_documented: return " It is thinly documented.";
    case Availability::announced: return " It is only announced, and its figures may change.";
    case Availability::retired: return " It is retired.";
  }
  return "";
}

}  // namespace

Document chips_report(const Catalog& catalog) {
  Grid grid{
      "",
      {"chip", "year", "16-bit", "8-bit", "4-bit", "GiB", "GB/s", "W", "network", "$/h", "status"}};
  Value records = Value::array();
  for (const Chip& chip : catalog.chips) {
    const Offer* offer = cheapest_on_demand(catalog, chip);
    const auto power = chip.power_limit ? chip.power_limit : chip.mean_power;
    grid.rows.push_back({
        chip.id,
        chip.year > 0 ? std::to_string(chip.year) : "-",
        peak_cell(chip, {Format::bf16, Format::fp16}),
        peak_cell(chip, {Format::fp8, Format::int8}),
        peak_cell(chip, {Format::fp4, Format::int4}),
        marked(chip, {"memory_gib"}, fmt::format("{:.0f}", chip.memory / unit::GiB)),
        marked(chip, {"memory_gb_per_s"}, show_figure(chip.memory_bandwidth / unit::GB_per_s)),
        power
            ? marked(chip, {"power_limit_w", "mean_power_w"}, fmt::format("{:.0f}", power->value()))
            : "-",
        domain_text(chip.interconnect),
        offer != nullptr ? fmt::format("{:.2f}", offer->price / unit::usd_per_hour) : "-",
        std::string(name(chip.availability)),
    });
    records.push(chip_data(chip, offer));
  }
  return {
      .title = "Chips",
      .blocks = {grid,
                 Paragraph{"Peaks are dense TFLOP/s, or TOP/s where a chip has only the integer "
                           "format. W is the power limit, or the mean in use where none is "
                           "published. $/h is the cheapest on-demand price. ~ marks an estimate. "
                           "`flopcast chips NAME` gives a chip's figures with their sources."}},
      .data = Value::object({{"chips", records}}),
      .records = "chips"};
}

Document chip_report(const Catalog& catalog, const NamedChips& named) {
  const Chip& chip = *named.chip;
  const Offer* offer = cheapest_on_demand(catalog, chip);
  Value data = chip_data(chip, offer);
  std::string headline = fmt::format("{} ({}).{}", chip.name, chip.id, caveat(chip.availability));
  if (named.chips) {
    const auto chips = static_cast<double>(*named.chips);
    data.append("chips", *named.chips);
    headline += fmt::format(
        " This slice is {} chip(s), with {} and {} in bf16 in all. Figures below are for one chip.",
        show_count(*named.chips), show(chip.memory * chips), show(chip.peak(Format::bf16) * chips));
  }
  if (!chip.aliases.empty()) headline += " Also known as " + join(chip.aliases) + ".";
  Value sources = Value::array();
  for (const SourcedFact& fact : chip.sources) {
    sources.push(Value::object(
        {{"field", fact.field}, {"basis", name(fact.basis)}, {"source", fact.source}}));
  }
  data.append("sources", sources);
  return {.title = chip.name,
          .blocks = {Headline{headline}, compute_facts(chip), memory_facts(chip),
                     network_facts(chip), cost_facts(chip, offer), source_notes(chip)},
          .data = data};
}

}  // namespace flopcast
