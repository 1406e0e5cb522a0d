// predict, calibrate and validate, as a user runs them.
#include "flopcast/commands/command.hpp"
#include "flopcast/core/table.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

using Options = std::vector<std::pair<std::string, std::string>>;

Document run(std::string_view command, const Options& options) {
  Arguments arguments;
  for (const auto& [name, value] : options) arguments.add(name, value);
  return run_command(command, arguments);
}

std::string predicted(const std::string& table, Options options = {}) {
  options.emplace_back("table", scratch_file("predict.csv", table));
  return to_csv(run("predict", options));
}

const std::string header = "id,group,chip,chips,op,bytes,time_us\n";

TEST(Predict, GivesARangeOrAnErrorForEveryRow) {
  const std::string csv =
      predicted(header + "a,,h100,8,all-reduce,1e9,\nb,,h1000,8,all-reduce,1e9,\n");
  EXPECT_TRUE(csv.starts_with("id,time_us,time_us_low,time_us_high,fits,error\n"));
  const std::vector<Row> rows = parse_table(csv, "", {{"id"}}).rows;
  ASSERT_EQ(rows.size(), 2);
  EXPECT_LT(rows[0].number("time_us_low"), rows[0].number("time_us"));
  EXPECT_GT(rows[0].number("time_us_high"), rows[0].number("time_us"));
  EXPECT_EQ(rows[0].text("fits"), "yes");
  EXPECT_EQ(rows[1].text("time_us"), "");
  EXPECT_NE(rows[1].text("error").find("h1000"), std::string::npos);
}

TEST(Predict, ReadsNeitherTheGroupNorTheMeasurement) {
  EXPECT_EQ(predicted(header + "a,,h100,8,all-reduce,1e9,\n"),
            predicted(header + "a,aic-nccl,h100,8,all-reduce,1e9,not a number\n"));
}

TEST(Calibrate, WritesAFileThatMovesOnlyTheMeasuredChip) {
  const std::string slow =
      header + "a,,h100,8,all-gather,1e9,4000\nb,,h100,8,all-gather,2e9,8000\n";
  const std::string output = scratch_file("mine.toml", "");
  run("calibrate", {{"files", scratch_file("mine.csv", slow)}, {"output", output}});
  const auto time = [](const std::string& table, const Options& options) {
    return parse_table(predicted(table, options), "", {{"id"}}).rows[0].required_number("time_us");
  };
  const double before = time(slow, {}), after = time(slow, {{"calibration", output}});
  EXPECT_GT(after, 1.1 * before);
  EXPECT_LT(after, 4000);
  const std::string other = header + "a,,b200,8,all-gather,1e9,\n";
  EXPECT_EQ(time(other, {}), time(other, {{"calibration", output}}));
}

TEST(Calibrate, LeavesItsOutputAloneWhenNoRowCanBeUsed) {
  const std::string output = scratch_file("kept.toml", "kept");
  const auto calibrate = [&](const std::string& row) {
    return run("calibrate", {{"files", scratch_file("bad.csv", header + row)}, {"output", output}});
  };
  EXPECT_REFUSED(calibrate("a,,h100,8,all-gather,1e9,\n"), "no row has a measurement");
  EXPECT_REFUSED(calibrate("a,,h100,8,all-gather,1e9,-3\n"), "more than zero");
  EXPECT_REFUSED(calibrate("a,,h100,8,all-gather,1e9,2.7\n"), "check the unit");
  EXPECT_EQ(read_text(output), "kept");
}

TEST(Validate, CollectivesMeetTheirTargetOnUnseenRows) {
  SKIP_WITHOUT_SHARED();
  const auto fails = [](const std::string& limit) {
    const std::string limits = scratch_file(
        "limits.csv",
        "table,figure,kind,held_out,median_percent,p90_percent\ncollectives,time_us,gpu,rows," +
            limit);
    return run("validate",
               {{"tables", shared_path("kernels")}, {"only", "fabric"}, {"limits", limits}})
        .failed_check;
  };
  EXPECT_FALSE(fails("10,35"));
  EXPECT_TRUE(fails("1,35"));
}

}  // namespace
}  // namespace flopcast
