#include "flopcast/commands/command.hpp"
#include "flopcast/core/table.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

Value array(std::initializer_list<std::pair<std::string, std::string>> options) {
  Arguments arguments;
  for (const auto& [name, value] : options) arguments.add(name, value);
  return run_command("array", arguments).data;
}

TEST(ArrayCommand, ScaleSimFilesBringItsConventionsAndReports) {
  const std::string folder = scratch_file("array", "") + "-reports";
  const Value result = array({{"topology", "examples/array/transformer.csv"},
                              {"config", "examples/array/edge.cfg"},
                              {"reports", folder}});
  EXPECT_EQ(result.at("convention").text(), "scale-sim");
  const Value& scores = result.at("layers").items()[1];
  EXPECT_EQ(scores.at("compute_cycles").integer(), 2 * 16 * (512 + 3 * 32 - 2) - 1);
  const Table report = read_table(folder + "/COMPUTE_REPORT.csv", {{"Total Cycles"}});
  EXPECT_EQ(report.rows[1].count("Total Cycles"), scores.at("total_cycles").integer());
}

TEST(ArrayCommand, ASweepNamesItsFastestDesign) {
  const Value result = array({{"gemm", "8x8x4096"}, {"size", "4,8x8"}, {"dataflow", "all"}});
  EXPECT_EQ(result.at("sweep").items().size(), 6);
  EXPECT_EQ(result.at("dataflow").text(), "os");
  EXPECT_EQ(result.at("compute_cycles").integer(), 4096 + 22);
}

TEST(ArrayCommand, DrawsAFrameForEveryCycle) {
  const Value result =
      array({{"gemm", "4x4x4"}, {"size", "4"}, {"draw", "yes"}, {"values", "fp8"}});
  EXPECT_EQ(result.at("wavefront").at("frames").items().size(), 14);
  EXPECT_EQ(result.at("registers").at("cycles").integer(), 14);
}

TEST(ArrayCommand, RefusesWhatItCannotDo) {
  EXPECT_REFUSED(array({}), "either a topology");
  EXPECT_REFUSED(array({{"gemm", "4x4"}}), "MxNxK");
  EXPECT_REFUSED(array({{"gemm", "4x4x4"}, {"draw", "yes"}}), "up to 16x16");
  EXPECT_REFUSED(array({{"gemm", "4x4x4"}, {"bandwidth", "0"}}), "above zero");
  EXPECT_REFUSED(array({{"gemm", "4x4x4"}, {"values", "fp64"}}), "not fp64");
}

}  // namespace
}  // namespace flopcast
