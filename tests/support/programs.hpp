// Small programs written in a test.
#pragma once

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/compiler/compile.hpp"
#include "flopcast/graph/reader.hpp"
#include "support/support.hpp"

namespace flopcast {

// `body` is the entry's instructions. It may call the reducers `sum` and `max`, and `before`.
inline Module program_of(const std::string& body, const std::string& before = "",
                         const std::string& header = "") {
  const std::string pair = " {\na = f32[] parameter(0)\nb = f32[] parameter(1)\nc = f32[] ";
  return read_program("HloModule m" + header + "\nsum" + pair + "add(a, b)\n}\nmax" + pair +
                          "maximum(a, b)\n}\n" + before + "\nENTRY main {\n" + body + "\n}\n",
                      "m.hlo");
}

inline Target target_of(const char* chip = "h100-sxm", const char* stack = "xla",
                        std::optional<Format> precision = {}) {
  return {&builtin_catalog().chip(chip), &find_compiler_stack(stack), precision};
}

inline const std::string plain_dot = ", lhs_contracting_dims={1}, rhs_contracting_dims={0}";

// A loop whose counter goes from `start` by `step` while `test` holds against 24. A trip has two
// matmuls of 6,400 FLOPs.
inline Module counted_loop(const std::string& start, int step, const std::string& test) {
  const std::string state = "(s32[], f32[8,10], f32[10,40], f32[40,10])";
  const std::string head =
      fmt::format("s = {} parameter(0)\ni = s32[] get-tuple-element(s), index=0\n", state);
  return program_of(fmt::format(R"(x = f32[8,10] parameter(0)
        a = f32[10,40] parameter(1)
        b = f32[40,10] parameter(2)
        first = s32[] {1}
        t = {0} tuple(first, x, a, b)
        w = {0} while(t), condition=test, body=body)",
                                state, start),
                    fmt::format(R"(test {{ {1} n = s32[] constant(24)
        c = pred[] compare(i, n), direction={2}
      }}
      body {{ {1} x = f32[8,10] get-tuple-element(s), index=1
        a = f32[10,40] get-tuple-element(s), index=2
        b = f32[40,10] get-tuple-element(s), index=3
        h = f32[8,40] dot(x, a){4}
        y = f32[8,10] dot(h, b){4}
        step = s32[] constant({3})
        next = s32[] add(i, step)
        t = {0} tuple(next, y, a, b)
      }})",
                                state, head, test, step, plain_dot));
}

}  // namespace flopcast
