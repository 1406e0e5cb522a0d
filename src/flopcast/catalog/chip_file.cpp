#include "flopcast/catalog/chip_file.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/fields.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr Count count_limit = 1'000'000;
constexpr std::size_t list_limit = 1000;

// Overwrites the members whose keys are present, and remembers which keys a table may hold.
class Reader {
 public:
  explicit Reader(Fields fields, std::vector<std::string> other_keys = {})
      : fields_(std::move(fields)), known_(std::move(other_keys)) {}

  const Fields& fields() const { return fields_; }
  void refuse_other_keys() const { fields_.allow_only(known_); }

  bool has(std::string_view key) {
    known_.emplace_back(key);
    return fields_.has(key);
  }

  // `most` lies far beyond any real chip: it catches a figure typed in the wrong unit.
  template <class Member, class Unit>
  void quantity(std::string_view key, Member& member, Unit unit, double most) {
    if (!has(key)) return;
    const double figure = fields_.number(key);
    if (figure > most || (figure > 0 && figure < 1e-6)) {
      fields_.refuse_field(key, fmt::format("is not between 0 and {:.0f}; check the unit", most));
    }
    member = figure * unit;
  }

  template <class Integer>
  void count(std::string_view key, Integer& member, Count least = 1, Count most = count_limit) {
    if (!has(key)) return;
    const Count figure = fields_.count(key, {}, least);
    if (figure > most) fields_.refuse_field(key, fmt::format("is more than the limit of {}", most));
    member = static_cast<Integer>(figure);
  }

  void flag(std::string_view key, bool& member) {
    if (has(key)) member = fields_.flag(key);
  }

  // These words become parts of a calibration scope.
  void word(std::string_view key, std::string& member) {
    if (!has(key)) return;
    member = lower(trim(fields_.text(key)));
    if (folded(member).empty() || member.size() > 64 ||
        member.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos) {
      fields_.refuse_field(key, "must be up to 64 letters, digits, dots and dashes");
    }
  }

  template <class Enum>
  void choice(std::string_view key, Enum& member, Enum last) {
    if (!has(key)) return;
    std::vector<std::string> names;
    for (int i = 0; i <= static_cast<int>(last); ++i) names.emplace_back(name(Enum(i)));
    member = static_cast<Enum>(fields_.choice(key, names));
  }

  std::vector<std::string> texts(std::string_view key) const {
    std::vector<std::string> items = fields_.texts(key);
    if (items.size() > list_limit) fields_.refuse_field(key, "has more than 1,000 items");
    return items;
  }

 private:
  Fields fields_;
  std::vector<std::string> known_;
};

Count chips_in(const std::array<Count, 3>& shape) { return product(shape[0], shape[1], shape[2]); }

std::vector<std::array<Count, 3>> read_shapes(const Reader& in, int axes) {
  std::vector<std::array<Count, 3>> shapes;
  for (const std::string& text : in.texts("slice_shapes")) {
    const std::vector<std::string> lengths = split(text, "xX");
    if (std::ssize(lengths) != axes) {
      refuse("{}: '{:.40}' must have one length for each of the {} torus_axes, such as 4x4x8",
             in.fields().where("slice_shapes"), text, axes);
    }
    std::array<Count, 3>& shape = shapes.emplace_back(std::array<Count, 3>{1, 1, 1});
    for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
      shape[axis] = parse_count(lengths[axis], in.fields().where("slice_shapes"));
    }
  }
  std::ranges::stable_sort(shapes, {}, chips_in);
  return shapes;
}

void read_interconnect(Reader in, Chip& chip) {
  Interconnect& net = chip.interconnect;
  in.choice("topology", net.topology, Topology::torus);
  in.count("domain_chips", net.domain_chips);
  in.count("links", net.links, 0);
  in.quantity("link_gb_per_s", net.link_bandwidth, unit::GB_per_s, 1e5);
  in.flag("in_switch_reduction", net.in_switch_reduction);
  in.count("torus_axes", net.torus_axes, 2, 3);
  in.count("wrap_length", net.wrap_length, 0);
  in.flag("wraps_by_cube", net.wraps_by_cube);
  if (in.has("slice_shapes")) net.slice_shapes = read_shapes(in, net.torus_axes);
  in.count("slice_units_per_chip", net.slice_units_per_chip, 0);
  in.quantity("die_to_die_gb_per_s", net.die_to_die, unit::GB_per_s, 1e6);
  in.refuse_other_keys();

  if (net.topology != Topology::torus) net.slice_shapes.clear();
  std::erase_if(net.slice_shapes, [&](auto& shape) { return chips_in(shape) > net.domain_chips; });
  if (net.topology == Topology::none || net.topology == Topology::pcie) {
    net.domain_chips = net.topology == Topology::pcie ? chip.chips_per_host : 1;
    net.bandwidth = chip.host_link;
  } else {
    net.bandwidth = net.link_bandwidth * static_cast<double>(net.links);
  }
}

void read_peaks(Reader in, Chip& chip) {
  for (const Format format : all_formats) {
    in.quantity(name(format), chip.peaks[static_cast<std::size_t>(format)], unit::TFLOP_per_s, 1e7);
  }
  in.refuse_other_keys();
}

void read_figures(Reader& in, Chip& chip) {
  in.count("year", chip.year, 1970, 2100);
  in.count("devices", chip.devices, 1, 64);
  in.count("cores", chip.cores);
  in.quantity("clock_mhz", chip.clock, Hertz(1e6), 1e5);
  in.count("matrix_units_per_core", chip.matrix_units_per_core, 0, 1024);
  in.count("array_size", chip.array_size, 0, 65536);
  in.count("vector_lanes", chip.vector_lanes, 0);
  in.count("vector_sublanes", chip.vector_sublanes, 0, 1024);
  in.count("sparse_cores", chip.sparse_cores, 0);
  in.quantity("vector_tflops", chip.vector_peak, unit::TFLOP_per_s, 1e6);
  in.quantity("memory_gib", chip.memory, unit::GiB, 1e6);
  in.quantity("memory_gb_per_s", chip.memory_bandwidth, unit::GB_per_s, 1e8);
  in.quantity("core_memory_kib", chip.core_memory, unit::KiB, 1e8);
  in.quantity("shared_cache_mib", chip.shared_cache, unit::MiB, 1e6);
  in.quantity("power_limit_w", chip.power_limit, Watts(1), 1e5);
  in.quantity("idle_power_w", chip.idle_power, Watts(1), 1e5);
  in.quantity("mean_power_w", chip.mean_power, Watts(1), 1e5);
  in.quantity("host_power_w", chip.host_power, Watts(1), 1e5);
  in.quantity("purchase_usd", chip.purchase_price, Dollars(1), 1e8);
  in.count("chips_per_host", chip.chips_per_host, 1, 1024);
  in.quantity("host_link_gb_per_s", chip.host_link, unit::GB_per_s, 1e5);
  in.quantity("scale_out_gbps", chip.scale_out, unit::Gbit_per_s, 1e6);
}

// A figure that this file gives no longer has the source that it had in the chip it is like.
void read_sources(const Fields& file, Chip& chip) {
  std::erase_if(chip.sources, [&](const SourcedFact& fact) {
    const std::vector<std::string> path = split(fact.field, ".");
    return path.size() == 2 ? file.object(path[0]).has(path[1]) : file.has(fact.field);
  });
  for (const Fields& entry : file.objects("sources")) {
    Reader in(entry, {"fields", "source"});
    SourcedFact fact{.source = entry.text("source")};
    if (fact.source.size() > 2000) entry.refuse_field("source", "is longer than 2,000 characters");
    in.choice("basis", fact.basis, Basis::estimate);
    in.refuse_other_keys();
    for (std::string& field : in.texts("fields")) {
      fact.field = std::move(field);
      chip.sources.push_back(fact);
    }
    if (chip.sources.size() > list_limit) file.refuse_field("sources", "name over 1,000 fields");
  }
}

void require_what_models_need(const Chip& chip, const std::string& origin) {
  const auto require = [&](bool given, std::string_view key) {
    if (given) return;
    refuse("{}: {} is missing or zero; give it, or start from a similar chip with like = \"NAME\"",
           origin, key);
  };
  const Interconnect& net = chip.interconnect;
  require(std::ranges::max(chip.peaks).value() > 0, "peak_tflops");
  require(chip.clock.value() > 0, "clock_mhz");
  require(chip.vector_peak.value() > 0, "vector_tflops");
  require(chip.memory.value() > 0, "memory_gib");
  require(chip.memory_bandwidth.value() > 0, "memory_gb_per_s");
  require(chip.core_memory.value() > 0, "core_memory_kib");
  require(chip.host_link.value() > 0, "host_link_gb_per_s");
  require(chip.kind == ChipKind::cpu || chip.matrix_units_per_core > 0, "matrix_units_per_core");
  require(chip.kind != ChipKind::tpu || chip.array_size > 0, "array_size");
  require(net.bandwidth.value() > 0, "interconnect.links or interconnect.link_gb_per_s");
  require(chip.devices == 1 || net.die_to_die.value() > 0, "interconnect.die_to_die_gb_per_s");
  require(net.topology != Topology::torus || !net.slice_shapes.empty(),
          "interconnect.slice_shapes (within domain_chips)");
  if (chip.cores % chip.devices != 0) {
    refuse("{}: cores = {} must be a multiple of devices = {}", origin, chip.cores, chip.devices);
  }
  if (chip.power_limit && std::max(chip.idle_power, chip.mean_power) > chip.power_limit) {
    refuse("{}: idle_power_w and mean_power_w must not be more than power_limit_w", origin);
  }
}

}  // namespace

Chip parse_chip(std::string_view text, const std::string& origin, const Catalog& known) {
  const Value tree = parse_toml(text, origin);
  const Fields file(tree, origin);
  file.format_version(1);
  Reader in(file, {"format_version", "name", "peak_tflops", "interconnect", "sources"});

  Chip chip{.vendor = "other", .family = "other"};
  if (in.has("like")) chip = known.chip(file.text("like"));
  const std::string parent = chip.id;
  in.word("id", chip.id);
  if (chip.id != parent) {
    chip.name = chip.id;
    chip.aliases.clear();
  }
  chip.name = file.text("name", chip.name);
  if (in.has("aliases")) chip.aliases = in.texts("aliases");
  in.choice("kind", chip.kind, ChipKind::cpu);
  in.word("vendor", chip.vendor);
  in.word("family", chip.family);
  in.choice("availability", chip.availability, Availability::retired);
  read_figures(in, chip);
  in.refuse_other_keys();
  for (const std::string_view key : {"id", "kind", "cores"}) {
    if (parent.empty() && !file.has(key)) file.refuse_field(key, "is missing; add it");
  }

  read_peaks(Reader(file.object("peak_tflops")), chip);
  read_interconnect(Reader(file.object("interconnect")), chip);
  read_sources(file, chip);
  require_what_models_need(chip, origin);
  return chip;
}

}  // namespace flopcast
