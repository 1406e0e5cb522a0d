#include <filesystem>

#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/report/array_report.hpp"
#include "flopcast/systolic/scalesim_inputs.hpp"
#include "flopcast/systolic/scalesim_reports.hpp"

namespace flopcast {
namespace {

constexpr std::size_t designs_limit = 100'000;

std::vector<Count> dimensions(std::string_view text, std::string_view option) {
  std::vector<Count> sizes;
  for (const std::string& part : split(text, "xX*")) sizes.push_back(parse_count(part, option));
  return sizes;
}

ArrayNetwork network_from(const Arguments& arguments) {
  if (arguments.has("topology") == arguments.has("gemm")) {
    refuse("give either a topology file or a matmul, such as --gemm 512x512x512");
  }
  if (const auto path = arguments.text("topology")) return read_topology(*path);
  ArrayNetwork network;
  for (const std::string& text : arguments.texts("gemm")) {
    const auto sizes = dimensions(text, "--gemm");
    if (sizes.size() != 3) refuse("--gemm '{}' must be MxNxK, such as 512x256x1024", text);
    network.layers.push_back(gemm_layer(text, {sizes[0], sizes[1], sizes[2]}));
  }
  return network;
}

// One matrix unit, with its share of the chip's VMEM and bandwidth.
ArrayDesign matrix_unit(const Chip& chip, ArrayRequest& request) {
  if (chip.kind != ChipKind::tpu || chip.array_size == 0) {
    refuse("--chip {} has no systolic array of known size; name a TPU, or give --size", chip.id);
  }
  const Format format =
      request.values.value_or(chip.has(Format::bf16) ? Format::bf16 : Format::int8);
  const Bytes word(bytes_of(1, format));
  const Count units = chip.cores * chip.matrix_units_per_core;
  const auto words = static_cast<Count>(chip.core_memory / word) / chip.matrix_units_per_core / 3;
  request.clock = chip.clock;
  request.hardware = fmt::format(
      "This is one of the {} matrix units of a {}, at {} MHz on {} words, with its share of VMEM "
      "and memory bandwidth. `flopcast kernel` forecasts the whole chip.",
      units, chip.name, show_figure(chip.clock.value() / 1e6), name(format));
  return {.array = {chip.array_size, chip.array_size, Dataflow::weight_stationary, true},
          .buffers = Operands{words, words, words},
          .bandwidth = chip.memory_bandwidth / chip.clock / word / static_cast<double>(units),
          .shared_port = true};
}

ArrayDesign design_from(const Arguments& arguments, ArrayRequest& request,
                        std::vector<std::string>& warnings) {
  if (arguments.has("config") && arguments.has("chip")) refuse("give --config or --chip, not both");
  ArrayDesign design;
  if (const auto path = arguments.text("config")) {
    const ScaleSimConfig config = read_scalesim_config(*path);
    design = config.design;
    warnings.insert(warnings.end(), config.warnings.begin(), config.warnings.end());
  }
  if (const auto chip = arguments.text("chip")) {
    design = matrix_unit(catalog_from(arguments).chip(*chip), request);
  }
  if (const auto convention = arguments.text("convention")) {
    design.convention =
        static_cast<Convention>(choose("convention", *convention, {"exact", "scale-sim"}));
  }
  if (const auto words = arguments.count("sram", 2)) design.buffers = {*words, *words, *words};
  if (arguments.flag("double-buffered")) design.array.double_buffered = true;
  if (design.array.double_buffered && design.convention == Convention::scalesim) {
    refuse("SCALE-Sim's conventions have no double-buffered array; add --convention exact");
  }
  if (design.bandwidth.has_value() || arguments.has("bandwidth")) {
    if (!design.buffers && design.convention == Convention::scalesim) {
      refuse("SCALE-Sim's conventions fill the buffers beforehand, so --bandwidth needs --sram");
    }
  }
  return design;
}

void set_size(ArrayDesign& design, const std::string& text) {
  const auto sizes = dimensions(text, "--size");
  if (sizes.empty() || sizes.size() > 2 || std::max(sizes[0], sizes.back()) > array_side_limit) {
    refuse("--size '{}' must be ROWSxCOLUMNS, such as 128x128, each at most {}", text,
           show_count(array_side_limit));
  }
  design.array.rows = sizes.front();
  design.array.columns = sizes.back();
}

void set_dataflow(ArrayDesign& design, const std::string& text) {
  design.array.dataflow = parse_dataflow(text);
}

void set_bandwidth(ArrayDesign& design, const std::string& text) {
  design.bandwidth.reset();
  if (lower(text) == "unlimited") return;
  design.bandwidth = parse_number(text, "--bandwidth");
  if (*design.bandwidth <= 0) refuse("--bandwidth '{}' must be above zero, or 'unlimited'", text);
}

// Every design with every one of the choices.
void sweep(std::vector<ArrayDesign>& designs, const std::vector<std::string>& choices,
           void (*set)(ArrayDesign&, const std::string&)) {
  if (choices.empty()) return;
  if (designs.size() * choices.size() > designs_limit) {
    refuse("a sweep holds at most {} designs; list fewer choices", show_count(designs_limit));
  }
  std::vector<ArrayDesign> swept;
  for (const ArrayDesign& design : designs) {
    for (const std::string& choice : choices) set(swept.emplace_back(design), choice);
  }
  designs = std::move(swept);
}

void write_reports(const std::string& folder, const ArrayStudy& study) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) refuse("cannot make the folder {}: {}", folder, error.message());
  for (const auto& file : scalesim_reports(study.designs[study.fastest].design, study.layers)) {
    write_file(folder + "/" + file.name, file.text);
  }
}

Document run(const Arguments& arguments) {
  ArrayNetwork network = network_from(arguments);
  ArrayRequest request{.layers = std::move(network.layers), .draw = arguments.flag("draw")};
  if (const auto format = arguments.text("values")) request.values = parse_format(*format);
  request.designs = {design_from(arguments, request, network.warnings)};
  std::vector<std::string> dataflows = arguments.words("dataflow");
  if (dataflows == std::vector<std::string>{"all"}) dataflows = {"ws", "os", "is"};
  sweep(request.designs, arguments.words("size"), set_size);
  sweep(request.designs, dataflows, set_dataflow);
  sweep(request.designs, arguments.words("bandwidth"), set_bandwidth);
  const ArrayStudy study = study_array(request);
  Document document = array_report(request, study);
  document.warnings = std::move(network.warnings);
  if (const auto folder = arguments.text("reports")) write_reports(*folder, study);
  return document;
}

}  // namespace

Command array_command() {
  using enum Option::Kind;
  return {
      "array", "Simulate a systolic array cycle by cycle; reads SCALE-Sim's files",
      "flopcast array --gemm 4x4x4 --size 4x4 --draw",
      combined(
          {{{"topology", "FILE", "SCALE-Sim topology: convolutions or matmuls", positional},
            {"gemm", "MxNxK", "A matmul instead of a topology; may be repeated", list},
            {"config", "FILE", "SCALE-Sim configuration; its conventions then apply"},
            {"chip", "NAME", "One matrix unit of this TPU"},
            {"size", "RxC", "Rows x columns (default 128x128); a list sweeps", list},
            {"dataflow", "NAME", "ws (the default), os or is; a list or 'all' sweeps", list},
            {"bandwidth", "N", "Words a cycle from memory, or unlimited; a list sweeps", list},
            {"sram", "N", "Words in each of the three buffers (default unlimited)"},
            {"double-buffered", "", "Load one tile while another computes, as a TPU does", flag},
            {"convention", "NAME", "exact or scale-sim"},
            {"values", "FORMAT", "Run int8, bf16, fp16 or fp8 values through the registers"},
            {"draw", "", "Draw the first layer cycle by cycle (small cases)", flag},
            {"reports", "DIR", "Write SCALE-Sim's compute, bandwidth and access reports"}},
           catalog_options()}),
      run};
}

}  // namespace flopcast
