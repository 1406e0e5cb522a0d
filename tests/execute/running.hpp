// Programs of a few lines, run on a catalogue chip.
#pragma once

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/compiler/compile.hpp"
#include "flopcast/execute/executable.hpp"
#include "flopcast/execute/views.hpp"
#include "flopcast/graph/reader.hpp"
#include "support/support.hpp"

namespace flopcast {

using Numbers = std::vector<double>;

inline Tensor tensor_of(const Dims& dims, const Numbers& numbers,
                        ElementType type = ElementType::f32) {
  const Tensor tensor = allocate(ElementType::f64, dims);
  std::copy(numbers.begin(), numbers.end(), tensor.data<double>());
  return converted(tensor, type);
}

inline Numbers numbers_of(const Tensor& tensor) {
  const Tensor wide = dense(converted(tensor, ElementType::f64));
  return {wide.data<double>(), wide.data<double>() + wide.elements()};
}

inline Module module_of(const std::string& body, const std::string& header = "") {
  return read_program("HloModule m" + header + R"(
    add { a = f32[] parameter(0)
          b = f32[] parameter(1)
          ROOT c = f32[] add(a, b) }
    ENTRY e {)" + body + "}",
                      "test.hlo");
}

inline Target target_of(std::string_view chip, std::string_view stack = "xla") {
  return {.chip = &builtin_catalog().chip(chip), .stack = &find_compiler_stack(stack)};
}

inline std::vector<Tensor> run_module(const Module& module, const std::vector<Tensor>& arguments,
                                      const Target& target = target_of("epyc-9654"),
                                      std::string_view precision = "default") {
  const CompiledProgram program = compile(module, target);
  return Executable(program, find_arithmetic(precision, {*target.chip, *target.stack}))
      .run(arguments);
}

}  // namespace flopcast
