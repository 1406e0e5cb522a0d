#include "flopcast/systolic/scalesim_inputs.hpp"

#include <map>
#include <utility>

#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/table.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

const Layouts& topology_layouts() {
  static const Layouts layouts{{"IFMAP Height", "IFMAP Width", "Filter Height", "Filter Width",
                                "Channels", "Num Filter", "Strides"},
                               {"M", "N", "K"}};
  return layouts;
}

// SCALE-Sim never reads the header, so its files misspell it freely. Where the line after it shows
// the layout beyond doubt, this is the text with the proper header.
std::optional<std::string> with_proper_header(std::string_view text) {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos) return std::nullopt;
  const auto numbers_in = [](std::string_view line) {
    const auto cells = split(line, ",");
    return std::count_if(cells.begin() + (cells.empty() ? 0 : 1), cells.end(),
                         [](const std::string& cell) { return to_number(cell).has_value(); });
  };
  const std::string_view header = text.substr(0, end), rows = trim(text.substr(end));
  const auto names = split(header, ",");
  const auto numbers = numbers_in(rows.substr(0, rows.find('\n')));
  if (numbers_in(header) > 0 || std::ssize(names) <= numbers) return std::nullopt;
  if (numbers != 3 && numbers < 7) return std::nullopt;
  const auto& proper = topology_layouts()[numbers == 3 ? 1 : 0];
  const auto is_named = [&](const std::string& column) {
    return std::any_of(names.begin(), names.end(),
                       [&](const std::string& name) { return folded(name) == folded(column); });
  };
  if (std::all_of(proper.begin(), proper.end(), is_named)) return std::nullopt;
  const std::string spare(names.size() + 1 - proper.size(), ',');
  return "Layer," + join(proper, ",") + spare + std::string(text.substr(end));
}

ArrayLayer layer_of(const Row& row) {
  const auto named =
      row.header->find("Layer name") ? row.header->find("Layer name") : row.header->find("Layer");
  std::string name = row.cells[named.value_or(0)];
  if (!named && to_number(name)) name = fmt::format("line {}", row.line);
  if (!row.header->has("Channels")) {
    return gemm_layer(name,
                      {row.required_count("M"), row.required_count("N"), row.required_count("K")});
  }
  const auto size = [&](std::size_t i) { return row.required_count(topology_layouts()[0][i]); };
  ArrayLayer layer{name, size(0), size(1), size(2), size(3), size(4), size(5), size(6)};
  try {
    lowered(layer);
  } catch (const UserError& error) {
    refuse("{}: {}", row.where(), error.what());
  }
  return layer;
}

void add_layers(const Row& row, std::vector<ArrayLayer>& layers) {
  ArrayLayer layer = layer_of(row);
  const bool depthwise = row.header->has("Channels") && layer.name.find("DP") != std::string::npos;
  const Count copies = depthwise ? std::exchange(layer.channels, 1) : 1;
  if (copies > array_layers_limit - std::ssize(layers)) {
    refuse("{}: more than the limit of {} layers", row.where(), show_count(array_layers_limit));
  }
  for (Count channel = 0; channel < copies; ++channel) {
    layers.push_back(layer);
    if (depthwise) layers.back().name += fmt::format("Channel_{}", channel);
  }
}

// The keys of an INI file, whatever their section or letter case.
class Settings {
 public:
  explicit Settings(const std::string& path) : path_(path) {
    for (const std::string& line : split(read_text(path, settings_size_limit), "\r\n")) {
      if (line.find_first_of("#;[") == 0) continue;
      const std::size_t mark = line.find_first_of(":=");
      if (mark == std::string::npos) {
        refuse("{}: '{:.60}' is not a setting; write it as 'key : value'", path, line);
      }
      const std::string key(trim(line.substr(0, mark)));
      std::string value(trim(line.substr(mark + 1, line.find_first_of("#;", mark) - mark - 1)));
      std::erase_if(value, [](char c) { return c == '"' || c == '\''; });
      if (values_.emplace(folded(key), value).first->second != value) {
        refuse("{}: {} is set twice; remove one", path, key);
      }
    }
  }

  bool has(std::string_view key) const { return values_.contains(folded(key)); }
  std::string where(std::string_view key) const { return fmt::format("{}: {}", path_, key); }

  const std::string& text(std::string_view key) const {
    if (!has(key)) refuse("{} is missing; a SCALE-Sim configuration needs it", where(key));
    return values_.at(folded(key));
  }

  Count count(std::string_view key) const { return parse_count(text(key), where(key)); }
  bool is_on(std::string_view key) const { return has(key) && parse_flag(text(key), where(key)); }

  Count side(std::string_view key) const {
    if (count(key) <= array_side_limit) return count(key);
    refuse("{} '{}' is beyond the limit of {}", where(key), text(key),
           show_count(array_side_limit));
  }

  // A word is a byte. Version 1 leaves the unit out of the key.
  Count buffer_words(const std::string& operand) const {
    const std::string old_key = operand + "SramSz";
    return product(count(has(old_key) ? old_key : old_key + "kB"), 1024);
  }

 private:
  std::string path_;
  std::map<std::string, std::string> values_;
};

void read_bandwidth(const Settings& settings, ScaleSimConfig& config) {
  constexpr std::string_view mode = "InterfaceBandwidth";
  if (!settings.has(mode) && !settings.has("Bandwidth")) return;
  const std::string& chosen = settings.text(mode);
  if (lower(chosen) == "calc") return;
  if (lower(chosen) != "user") refuse("{} '{}' must be CALC or USER", settings.where(mode), chosen);
  const std::string& listed = settings.text("Bandwidth");
  const std::size_t comma = listed.find(',');
  const Count bandwidth = parse_count(listed.substr(0, comma), settings.where("Bandwidth"));
  config.design.bandwidth = static_cast<double>(bandwidth);
  if (comma != std::string::npos) {
    config.warnings.push_back(fmt::format("{} lists '{}'; as in SCALE-Sim, only {} is used",
                                          settings.where("Bandwidth"), listed, bandwidth));
  }
  for (const char* key : {"IfmapSRAMBankBandwidth", "FilterSRAMBankBandwidth"}) {
    if (!settings.has(key) || settings.count(key) == bandwidth) continue;
    config.warnings.push_back(
        fmt::format("{} is ignored: memory is read at Bandwidth, {} words a cycle, where SCALE-Sim "
                    "3 would read at {}",
                    settings.where(key), bandwidth, settings.count(key)));
  }
}

}  // namespace

ArrayNetwork read_topology(const std::string& path) {
  ArrayNetwork network;
  std::string text = read_text(path, settings_size_limit);
  if (auto repaired = with_proper_header(text)) {
    network.warnings.push_back(fmt::format(
        "{}: the header's names are unfamiliar, so columns are read by position, as SCALE-Sim "
        "does: {}",
        path, trim(repaired->substr(0, repaired->find(",,")))));
    text = std::move(*repaired);
  }
  for_each_row(text, path, topology_layouts(),
               [&](const Row& row) { add_layers(row, network.layers); });
  if (network.layers.empty()) refuse("{} has a header but no layers", path);
  return network;
}

ScaleSimConfig read_scalesim_config(const std::string& path) {
  const Settings settings(path);
  for (const char* key :
       {"SparsitySupport", "IfmapCustomLayout", "FilterCustomLayout", "UseRamulatorTrace"}) {
    if (settings.is_on(key)) refuse("{} is not modelled; set it to False", settings.where(key));
  }
  ScaleSimConfig config;
  config.design.convention = Convention::scalesim;
  config.design.array = {settings.side("ArrayHeight"), settings.side("ArrayWidth")};
  const std::string& dataflow = settings.text("Dataflow");
  try {
    config.design.array.dataflow = parse_dataflow(dataflow);
  } catch (const UserError& error) {
    refuse("{}: {}", path, error.what());
  }
  config.design.buffers = {settings.buffer_words("Ifmap"), settings.buffer_words("Filter"),
                           settings.buffer_words("Ofmap")};
  read_bandwidth(settings, config);
  return config;
}

}  // namespace flopcast
