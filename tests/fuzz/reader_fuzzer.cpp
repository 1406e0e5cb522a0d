// The libFuzzer target of every reader, chosen with --reader=NAME. Any bytes are either read or
// refused with a reason: another exception is a finding. scripts/fuzz.py runs it.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <map>

#include "flopcast/catalog/calibration_file.hpp"
#include "flopcast/catalog/chip_file.hpp"
#include "flopcast/catalog/price_file.hpp"
#include "flopcast/compiler/compile.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/decision/scenario_file.hpp"
#include "flopcast/evidence/vllm_benchmark.hpp"
#include "flopcast/execute/array_file.hpp"
#include "flopcast/graph/reader.hpp"
#include "flopcast/model/load.hpp"
#include "flopcast/serving/trace.hpp"
#include "flopcast/systolic/scalesim_inputs.hpp"

namespace flopcast {
namespace {

using Input = const std::string&;

template <class Read>
void read_or_refuse(Read read) {
  try {
    read();
  } catch (const UserError&) {
    return;
  }
}

// For the readers that take a path.
const std::string& as_file(Input bytes) {
  static const struct Scratch {
    std::string path = std::filesystem::temp_directory_path() / fmt::format("fuzz-{}", getpid());
    ~Scratch() { unlink(path.c_str()); }
  } scratch;
  write_file(scratch.path, bytes);
  return scratch.path;
}

// As the commands get it: a reader of text never sees other than UTF-8.
std::string text(Input bytes) { return read_text(as_file(bytes)); }

void quantity(Input typed) {
  read_or_refuse([&] { ensure(parse_count(typed, "") >= 1, "a count is positive"); });
  read_or_refuse([&] { ensure(parse_duration(typed, "") > Seconds{}, "a time is positive"); });
  read_or_refuse([&] { ensure(parse_bytes(typed, "") >= Bytes{}, "a size is not negative"); });
  parse_format(typed);
}

void table(Input bytes) {
  for (const Row& row : parse_measurements(text(bytes), "input").table.rows) {
    csv_line(row.cells);
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      read_or_refuse([&] { row.number(i), row.count(i); });
    }
  }
}

void program(Input bytes) {
  const Module module = read_program(text(bytes), "input");
  to_hlo(module);
  const Chip &tpu = builtin_catalog().chip("tpu-v5e"), &gpu = builtin_catalog().chip("h100-sxm");
  compile(module, {&tpu, &find_compiler_stack("xla")});
  compile(module, {&gpu, &find_compiler_stack("torch-eager"), Format::fp16});
  compile(module, {&gpu, &find_compiler_stack("tensorrt"), Format::fp8});
}

void arrays(Input bytes) {
  for (const StoredArray& array : list_arrays(as_file(bytes))) {
    if (array.type) array.read(*array.type);
  }
}

const std::map<std::string, void (*)(Input)> readers{
    {"quantity", quantity},
    {"table", table},
    {"program", program},
    {"npz", arrays},
    {"npy", arrays},
    {"safetensors", arrays},
    {"config", [](Input in) { parse_model(text(in), "input"); }},
    {"trace", [](Input in) { parse_trace(text(in), "input"); }},
    {"prices", [](Input in) { parse_prices(text(in), "input", builtin_catalog()); }},
    {"chip", [](Input in) { parse_chip(text(in), "input", builtin_catalog()); }},
    {"calibration", [](Input in) { parse_calibration(text(in), "input"); }},
    {"scenario", [](Input in) { parse_scenario(text(in), "input", builtin_catalog()); }},
    {"vllm",
     [](Input in) {
       parse_vllm_benchmark(text(in), "input", {{"chip", "h100"}, {"chips", "1"}},
                            builtin_catalog());
     }},
    {"topology", [](Input in) { read_topology(as_file(in)); }},
    {"array-config", [](Input in) { read_scalesim_config(as_file(in)); }},
};

void (*chosen)(Input) = nullptr;

}  // namespace
}  // namespace flopcast

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  using namespace flopcast;
  setenv("HF_HUB_OFFLINE", "1", 1);  // A scenario may name a model on the hub.
  for (const std::string_view word : std::span(*argv, static_cast<std::size_t>(*argc))) {
    if (word.starts_with("--reader=")) chosen = readers.at(std::string(word.substr(9)));
  }
  ensure(chosen != nullptr, "choose a reader with --reader=NAME");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  flopcast::read_or_refuse([&] { flopcast::chosen(std::string(data, data + size)); });
  return 0;
}
