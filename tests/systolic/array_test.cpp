#include <random>

#include "flopcast/core/table.hpp"
#include "flopcast/systolic/scalesim_inputs.hpp"
#include "flopcast/systolic/scalesim_reports.hpp"
#include "flopcast/systolic/study.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

using enum Dataflow;

struct Random {
  std::mt19937 engine{1};

  Count up_to(Count most) { return std::uniform_int_distribution<Count>(1, most)(engine); }
  SystolicArray array() {
    return {up_to(12), up_to(20), static_cast<Dataflow>(up_to(3) - 1), up_to(2) == 1};
  }
};

TEST(Registers, MultiplyAWorkedExampleInEveryDataflow) {
  const std::vector<std::int32_t> a{1, 2, 3, 4, 5, 6}, b{7, 8, 9, 10, 11, -12};
  for (const Dataflow dataflow : {weight_stationary, output_stationary, input_stationary}) {
    const auto run = run_registers<std::int32_t>({2, 1, dataflow}, {2, 2, 3}, a, b);
    EXPECT_EQ(run.product, (std::vector<std::int32_t>{58, -8, 139, 10}));
  }
}

TEST(Registers, GiveTheRightProductInTheClosedFormsCyclesOnRandomShapes) {
  Random random;
  for (int trial = 0; trial < 1500; ++trial) {
    const SystolicArray array = random.array();
    const GemmShape shape{random.up_to(30), random.up_to(30), random.up_to(30)};
    const Format format = std::array{Format::int8, Format::bf16, Format::fp8}[trial % 3];
    const ValueCheck check = check_values(array, shape, format);
    ASSERT_EQ(check.wrong_outputs, 0) << "trial " << trial;
    ASSERT_EQ(check.cycles, array_cycles(array, shape)) << "trial " << trial;
  }
}

TEST(Registers, OverlapWholeColumnsOfFoldsCorrectly) {
  Random random;
  for (int trial = 0; trial < 60; ++trial) {
    const SystolicArray array{random.up_to(5), random.up_to(5), static_cast<Dataflow>(trial % 3),
                              true};
    const GemmShape shape{random.up_to(7), random.up_to(7), random.up_to(7)};
    const Wavefront traced = trace_wavefront(array, shape);
    EXPECT_EQ(std::ssize(traced.run.frames), array_cycles(array, shape));
    EXPECT_EQ(traced.run.product,
              run_registers<std::int32_t>({1, 1}, shape, traced.a, traced.b).product);
  }
}

TEST(Registers, FourCubedTakesTenCyclesToTheLastMultiplyAndFourteenWithTheDrain) {
  const auto frames = trace_wavefront({4, 4, output_stationary}, {4, 4, 4}).run.frames;
  ASSERT_EQ(frames.size(), 14);
  EXPECT_EQ(frames[0].activity, "x...............");
  EXPECT_EQ(frames[9].activity.back(), 'x');
  EXPECT_EQ(frames[10].activity.find_first_of("x#"), std::string::npos);
  const ArrayDesign scalesim{{4, 4, output_stationary}, {}, {}, false, Convention::scalesim};
  EXPECT_EQ(layer_cost(scalesim, gemm_layer("", {4, 4, 4})).compute_cycles, 9);
}

TEST(Cycles, DoubleBufferingHidesTheLoadOnlyBehindALongStream) {
  const SystolicArray tpu{128, 128, weight_stationary, true};
  EXPECT_EQ(array_cycles(tpu, {1024, 256, 256}), 4 * 1024 + 382);
  EXPECT_EQ(array_cycles(tpu, {8, 256, 256}), 3 * 128 + 8 + 382);
}

TEST(Stalls, AreNeverNegativeVanishWithoutALimitAndNeverGrowWithBandwidth) {
  Random random;
  for (int trial = 0; trial < 3000; ++trial) {
    ArrayDesign design{random.array(),
                       Operands{random.up_to(5000), random.up_to(5000), random.up_to(5000)},
                       {},
                       trial % 3 == 0,
                       static_cast<Convention>(trial % 2)};
    if (design.convention == Convention::scalesim) design.array.double_buffered = false;
    const ArrayLayer layer{"",
                           4 + random.up_to(30),
                           4 + random.up_to(30),
                           random.up_to(5),
                           random.up_to(5),
                           random.up_to(40),
                           random.up_to(90),
                           random.up_to(3)};
    ASSERT_EQ(layer_cost(design, layer).stall_cycles, 0);
    Count before = std::numeric_limits<Count>::max();
    for (const double bandwidth : {0.3, 1.0, 1.5, 2.0, 4.0, 9.0, 30.0, 1e9}) {
      design.bandwidth = bandwidth;
      const Count stalls = layer_cost(design, layer).stall_cycles;
      ASSERT_GE(stalls, 0);
      ASSERT_LE(stalls, before) << "trial " << trial;
      before = stalls;
    }
    ASSERT_EQ(before, 0);
  }
}

TEST(Traffic, AnOperandThatDoesNotFitIsFetchedAgain) {
  const ArrayLayer layer = gemm_layer("", {100, 64, 32});
  const LayerCost roomy = layer_cost({.array = {16, 16}}, layer);
  EXPECT_EQ(roomy.dram.input, 3200);
  EXPECT_EQ(roomy.dram.output, 6400);
  const LayerCost tight = layer_cost({{16, 16}, Operands{1000, 1000, 1000}, 1.0, true}, layer);
  EXPECT_EQ(tight.dram.input, 4 * 3200);
  EXPECT_EQ(tight.dram.filter, 2048);
  EXPECT_EQ(tight.dram.output, 2 * 6400);
  EXPECT_EQ(tight.dram_partial_sum_reads, 6400);
  EXPECT_EQ(tight.cycles(), 4 * 3200 + 2048 + 3 * 6400);  // A word a cycle.
}

// The figures are from SCALE-Sim 3.0.0, run on this layer with 64 kB buffers.
TEST(ScaleSim, ReportsEqualItsOwnWhereTheOperandsFit) {
  const std::pair<Dataflow, const char*> accesses[] = {
      {weight_stationary,
       "0, 9, 65, 130, 1, 51, 70, 15, 76, 182, -66, -1, 130, -66, -1, 70, 85, 96, 182,\n"},
      {output_stationary,
       "0, 1, 46, 130, 1, 48, 140, 9, 54, 139, -66, -1, 130, -66, -1, 70, 63, 68, 91,\n"},
      {input_stationary,
       "0, 1, 45, 130, 9, 53, 70, 15, 70, 182, -66, -1, 130, -66, -1, 70, 73, 84, 182,\n"}};
  for (const auto& [dataflow, line] : accesses) {
    const ArrayDesign design{
        {8, 16, dataflow}, Operands{65536, 65536, 65536}, {}, false, Convention::scalesim};
    const auto reports =
        scalesim_reports(design, {layer_cost(design, gemm_layer("", {13, 7, 10}))});
    EXPECT_EQ(reports[2].text.substr(reports[2].text.find('\n') + 1), line);
  }
}

TEST(ScaleSim, EveryReferenceRowIsReproduced) {
  SKIP_WITHOUT_SHARED();
  const std::string folder = shared_path("samples/scalesim/");
  const ArrayDesign design = read_scalesim_config(folder + "ws128.cfg").design;
  const ArrayStudy study = study_array({read_topology(folder + "Resnet18.csv").layers, {design}});
  EXPECT_EQ(study.designs[0].total.compute_cycles, 417'628);
  const Table ours = parse_table(scalesim_reports(design, study.layers)[0].text, "", {{"LayerID"}});
  const Table theirs = read_table(folder + "Resnet18-ws128-report.csv", {{"LayerID"}});
  ASSERT_EQ(ours.header->names, theirs.header->names);
  ASSERT_EQ(ours.rows.size(), theirs.rows.size());
  for (std::size_t i = 0; i < ours.rows.size(); ++i) {
    for (std::size_t column = 0; column < 7; ++column) {
      EXPECT_NEAR(*ours.rows[i].number(column), *theirs.rows[i].number(column), 1e-9) << i;
    }
  }
  for (const char* name : {"alexnet", "mobilenet", "Resnet50", "gpt2", "vit_s"}) {
    EXPECT_TRUE(read_topology(folder + name + ".csv").warnings.empty()) << name;
  }
  EXPECT_EQ(read_scalesim_config(folder + "google.cfg").design.bandwidth, 10);
  EXPECT_EQ(read_scalesim_config(folder + "scale.cfg").design.bandwidth, std::nullopt);
}

ArrayNetwork topology(std::string_view text) { return read_topology(scratch_file("t.csv", text)); }

TEST(Topology, ColumnsAreFoundByNameOrElseByPositionWithAWarning) {
  const ArrayNetwork named = topology("K;Layer;M;N\r\n\r\n3;a;1;2\r\n");
  EXPECT_EQ(named.layers[0].name, "a");
  EXPECT_EQ(lowered(named.layers[0]).k, 3);
  const ArrayNetwork loose = topology("Layer,W,W,R,S,C,F,Stride,\nconvDP,9,8,3,3,4,1,2,1:1,\n");
  EXPECT_EQ(loose.warnings.size(), 1);
  ASSERT_EQ(loose.layers.size(), 4);
  EXPECT_EQ(lowered(loose.layers[3]).m, 4 * 4);
  EXPECT_EQ(lowered(loose.layers[3]).k, 9);
}

TEST(Topology, BadFilesAreRefusedWithTheCause) {
  EXPECT_REFUSED(topology("a,1,2,3,\nb,4,5,6,\n"), "header");
  EXPECT_REFUSED(topology("Layer,M,N,K,\n"), "no layers");
  EXPECT_REFUSED(topology("Layer,M,N,K,\na,1,0,3,\n"), "line 2");
  EXPECT_REFUSED(topology("l,h,w,r,s,c,f,t,\na,2,2,3,3,1,1,1,\n"), "line 2: the 3x3 filter");
  EXPECT_REFUSED(topology("l,h,w,r,s,c,f,t,\nDP,3,3,3,3,999999999,1,1,\n"), "limit of 100,000");
}

TEST(Config, IsReadLooselyButNeverGuessed) {
  const std::string base =
      "[a]\narrayheight = 8 # rows\nArrayWidth: 4\nIfmapSramSz: 1\nFilterSramSz: 2\n"
      "OfmapSramSz: 3\nDataflow: \"OS\"\n";
  const auto read = [&](const std::string& more) {
    return read_scalesim_config(scratch_file("c.cfg", base + more)).design;
  };
  EXPECT_EQ(read("").array.rows, 8);
  EXPECT_EQ(read("").array.dataflow, output_stationary);
  EXPECT_EQ(read("").buffers->output, 3072);
  EXPECT_REFUSED(read("ArrayWidth: 5\n"), "ArrayWidth is set twice");
  EXPECT_REFUSED(read("InterfaceBandwidth: USER\n"), "Bandwidth is missing");
  EXPECT_REFUSED(read("Bandwidth: 4\n"), "InterfaceBandwidth is missing");
  EXPECT_REFUSED(read("SparsitySupport: true\n"), "not modelled");
}

}  // namespace
}  // namespace flopcast
