// Any text is either refused with a reason, or read, written back and compiled. Run it with
// scripts/fuzz_programs.sh.
#include <cstdint>

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/compiler/compile.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/graph/reader.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace flopcast;
  const Catalog& catalog = builtin_catalog();
  try {
    const Module program = read_program(std::string(data, data + size), "input");
    to_hlo(program);
    compile(program, {&catalog.chip("tpu-v5e"), &find_compiler_stack("xla")});
    compile(program,
            {&catalog.chip("h100-sxm"), &find_compiler_stack("torch-eager"), Format::fp16});
    compile(program, {&catalog.chip("h100-sxm"), &find_compiler_stack("tensorrt"), Format::fp8});
  } catch (const UserError&) {
    return 0;
  }
  return 0;
}
