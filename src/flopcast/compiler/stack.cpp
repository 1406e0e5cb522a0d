#include "flopcast/compiler/stack.hpp"

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/fields.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

CompilerStack read_stack(const BuiltinFile& file) {
  const Value value = parse_toml(file.text, file.path);
  const Fields fields(value, std::string(file.path));
  fields.format_version(1);
  return {.name = std::string(file.stem()),
          .aliases = fields.texts("aliases"),
          .vendor = fields.text("vendor", ""),
          .fuses = fields.flag("fuses"),
          .fuses_attention = fields.flag("fuses_attention"),
          .fuses_epilogues = fields.flag("fuses_epilogues"),
          .merges_matmuls = fields.flag("merges_matmuls"),
          .chooses_layouts = fields.flag("chooses_layouts"),
          .overlaps = fields.flag("overlaps"),
          .autocasts = fields.flag("autocasts"),
          .trains = fields.flag("trains"),
          .matmul = parse_format(fields.text("fp32_matmul")),
          .convolution = parse_format(fields.text("fp32_convolution")),
          .launch = fields.positive("launch_us") * unit::us};
}

}  // namespace

const std::vector<CompilerStack>& compiler_stacks() {
  static const std::vector<CompilerStack> all = [] {
    std::vector<CompilerStack> stacks;
    for (const BuiltinFile& file : builtin_files("compilers/")) stacks.push_back(read_stack(file));
    return stacks;
  }();
  return all;
}

const CompilerStack& find_compiler_stack(std::string_view name) {
  std::vector<std::string> names;
  for (const CompilerStack& stack : compiler_stacks()) {
    for (const std::string& alias : stack.aliases) {
      if (folded(alias) == folded(name)) return stack;
    }
    names.push_back(stack.name);
  }
  return compiler_stacks()[choose("stack", name, names)];
}

}  // namespace flopcast
