#include "flopcast/graph/reader.hpp"

#include <cmath>
#include <filesystem>

#include "flopcast/graph/attributes.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

Module read_entry(const std::string& body) {
  return read_program("HloModule m\nENTRY main {\n" + body + "\n}\n", "m.hlo");
}

ReplicaGroups groups_of(const std::string& text) {
  const Module module =
      read_entry("x = f32[8] parameter(0)\ny = f32[8] all-reduce(x), replica_groups=" + text);
  return replica_groups(module.main()[1], 16);
}

TEST(HloReader, ReadsEveryPrintersSpelling) {
  const Module module = read_program(R"(HloModule m, is_scheduled=true, novel={a={1,2}}
FileNames
1 "model.py"

FileLocations
1 {file_name_id=1 function_name_id=1 line=42 end_line=43}

StackFrames
1 {file_location_id=1 parent_frame_id=1}

ENTRY %main (a: f32[2,3], b: bf16[3,4]) -> f32[2,4] {
  %b = bf16[3,<=4]{0,1:T(8,128)(2,1)S(1)} parameter(1)  // A TPU's tiles.
  a = f32[2,3]{1,0} parameter(0), metadata={op_name="x['a, b']"}
  ROOT %c = f32[2,4] dot(f32[2,3]{1,0} %a, /*index=1*/b), lhs_contracting_dims={1},
    rhs_contracting_dims={0}, novel="}", metadata={op_name="jit(f)/dot" stack_frame_id=1}
})",
                                     "m.hlo");
  const Computation& main = module.main();
  EXPECT_EQ(main.parameters, (std::vector<Id>{1, 0}));
  EXPECT_EQ(main[0].shape.minor_to_major, (Dims{0, 1}));
  EXPECT_EQ(main[1].origin.op_name, "x['a, b']");
  EXPECT_EQ(main[2].operands, (std::vector<Id>{1, 0}));
  EXPECT_EQ(main[2].origin.file, "model.py");
  EXPECT_EQ(main[2].origin.line, 42);
  EXPECT_EQ(word(main[2], "novel"), "}");
}

TEST(HloReader, ReadsAnyLineEnding) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    const std::string text = "// A note." + end + "HloModule m" + end + "ENTRY e {" + end +
                             "x = f32[] parameter(0)" + end + "}";
    EXPECT_EQ(read_program(text, "m.hlo").main()[0].line, 4);
  }
}

TEST(HloReader, KeepsConstants) {
  const Module module = read_entry(R"(a = f32[2,2] constant({ {1, -inf}, { /*i0=1*/ 2.5e-1, nan} })
    b = s64[] constant(9007199254740993)
    c = f32[99] constant({...}))");
  const std::vector<double> values = literal_numbers(module.main()[0]);
  EXPECT_EQ(values[1], -INFINITY);
  EXPECT_EQ(values[2], 0.25);
  EXPECT_TRUE(std::isnan(values[3]));
  EXPECT_EQ(literal_integers(module.main()[1])[0], 9007199254740993);
  EXPECT_REFUSED(literal_numbers(module.main()[2]), "left out");
}

TEST(HloReader, ReadsAllThreeSyntaxesOfReplicaGroups) {
  const auto expect = [](const std::string& text, Count size, Count stride) {
    EXPECT_EQ(groups_of(text).size, size) << text;
    EXPECT_EQ(groups_of(text).stride, stride) << text;
  };
  expect("{}", 16, 1);
  expect("{{0,4},{1,5},{2,6},{3,7}}", 2, 4);
  expect("[2,4]<=[8]", 4, 1);
  expect("[4,2]<=[2,4]T(1,0)", 2, 4);
  expect("mesh['a'=2,'b'=4] {'a'}", 2, 4);
  expect("mesh['a'=2,'b'=4] {'a','b'}", 8, 1);
  expect("mesh['a'=4,'b'=1,'c'=2], device_ids=([2,4]T(1,0)) {'a'}, channel_id=1", 4, 1);
}

TEST(HloReader, JoinsAnAsynchronousPair) {
  const Module module = read_entry(R"(x = f32[8] parameter(0)
    s = (f32[8], f32[32]) all-gather-start(x), replica_groups={{0,1,2,3}}, dimensions={0}
    ROOT d = f32[32] all-gather-done(s))");
  const Instruction& root = module.main()[module.main().root];
  EXPECT_EQ(root.opcode, Opcode::all_gather);
  EXPECT_EQ(root.shape.elements(), 32);
}

TEST(HloReader, NamesTheLineAndTheReason) {
  EXPECT_REFUSED(read_program("", "m.hlo"), "m.hlo is empty");
  EXPECT_REFUSED(read_program("{\"a\": 1}", "m.hlo"), "starts with 'HloModule'");
  EXPECT_REFUSED(read_program("HloModule m\nENTRY e {\nx = f32[2", "m.hlo"),
                 "line 3: expected ']'");
  EXPECT_REFUSED(read_entry("y = f32[] negate(x)"), "line 3: 'x' is used before it is defined");
  EXPECT_REFUSED(read_entry("x = f31[] parameter(0)"), "'f31' is not an element type");
  EXPECT_REFUSED(read_entry("x = f32[?] parameter(0)"), "fixed shapes");
  EXPECT_REFUSED(read_entry("x = f32[] parameter(1)"), "the parameter before it is missing");
  EXPECT_REFUSED(read_entry("x = f32[4000000000,4000000000] parameter(0)"), "line 3");
  EXPECT_REFUSED(
      read_entry("x = f32[2] parameter(0)\ny = f32[3] negate(x)"),
      "line 4: 'y' is invalid: its shape is written f32[3], but its operands give f32[2]");
  EXPECT_REFUSED(read_entry("x = " + std::string(100000, '(')), "nested more than 64");
}

TEST(HloReader, RefusesCallsNestedTooDeeply) {
  std::string text = "HloModule m\nf0 {\nx = f32[] parameter(0)\n}\n";
  for (int i = 1; i <= 70; ++i) {
    text += fmt::format("{}f{} {{\nx = f32[] parameter(0)\ny = f32[] call(x), to_apply=f{}\n}}\n",
                        i == 70 ? "ENTRY " : "", i, i - 1);
  }
  EXPECT_REFUSED(read_program(text, "m.hlo"), "calls are nested more than 64");
}

TEST(StableHloReader, TranslatesOperationsRegionsAndConstants) {
  const std::string text = to_hlo(read_program(R"(module @jit_f {
  func.func public @main(%arg0: tensor<2x8x8x3xf32>, %arg1: tensor<3x3x3x4xf32>) -> tensor<i32> {
    %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 2], pad = [[0, 1], [0, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x8x8x3xf32>, tensor<3x3x3x4xf32>) -> tensor<2x4x4x4xf32> loc(#loc3)
    %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.maximum across dimensions = [1, 2] : (tensor<2x4x4x4xf32>, tensor<f32>) -> tensor<2x4xf32>
    %c = stablehlo.constant dense<"0x0100FFFF02000300"> : tensor<2x2xi16>
    %c_0 = stablehlo.constant dense<0> : tensor<i32>
    %2 = stablehlo.add %c_0, %c_0 : tensor<i32>
    %3 = stablehlo.while(%i = %c_0) : tensor<i32>
    cond {
      %4 = stablehlo.compare LT, %i, %2, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %4 : tensor<i1>
    } do {
      stablehlo.return %i : tensor<i32>
    }
    return %3 : tensor<i32>
  }
})",
                                               "m.mlir"));
  for (const char* expected :
       {"dim_labels=b01f_01io->b01f", "window={size=3x3 stride=2x2 pad=0_1x0_1}", "constant(-inf)",
        "constant({{1, -1}, {2, 3}})", "(s32[], s32[]) while(", "direction=LT", " maximum("}) {
    EXPECT_NE(text.find(expected), std::string::npos) << expected << " is not in\n" << text;
  }
}

TEST(StableHloReader, TheOlderDotIsAMatrixProduct) {
  const Module module =
      read_program(R"(func.func @main(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) -> tensor<2x4xf32> {
    %0 = stablehlo.dot %a, %b, precision = [DEFAULT, DEFAULT] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
    return %0 : tensor<2x4xf32>
  })",
                   "m.mlir");
  EXPECT_EQ(dot_dims(module.main()[2]).lhs_contracting, Dims{1});
}

TEST(StableHloReader, RefusesAnAbsurdCountOfResults) {
  EXPECT_REFUSED(
      read_program("func.func @main() {\n%0:99999999 = stablehlo.abs : tensor<f32>\n}", "m.mlir"),
      "line 2: an operation has more than 65536 results");
}

TEST(HloWriter, WritesEverySampleSoThatItReadsBackTheSame) {
  SKIP_WITHOUT_SHARED();
  for (const auto& file : std::filesystem::directory_iterator(shared_path("samples/hlo"))) {
    if (!is_program_path(file.path().string())) continue;
    const std::string once = to_hlo(read_program_file(file.path()));
    EXPECT_TRUE(to_hlo(read_program(once, file.path())) == once) << file.path();
  }
}

}  // namespace
}  // namespace flopcast
