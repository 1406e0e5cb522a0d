#include "flopcast/core/value.hpp"
#include "flopcast/evidence/vllm_benchmark.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

const GivenCells served{{"chip", "h100"}, {"chips", "4"}};

std::string result_with(std::initializer_list<Value::Member> changes) {
  Value result = parse_json(read_text("examples/evidence/vllm.json"), "vllm.json");
  for (const auto& [key, value] : changes) result.set(key, value);
  return to_json(result, false);
}

std::vector<Row> rows_of(const std::string& text, const GivenCells& given = served) {
  return parse_vllm_benchmark(text, "run.json", given, builtin_catalog()).table.rows;
}

TEST(VllmBenchmark, BecomesAServingRow) {
  const Row row = rows_of(result_with({})).at(0);
  EXPECT_EQ(row.text("load"), "closed");
  EXPECT_EQ(row.count("concurrency"), 32);
  EXPECT_EQ(row.count("input_tokens"), 1024);
  EXPECT_EQ(row.count("output_tokens"), 256);
  EXPECT_EQ(row.text("lengths"), "fixed");
  EXPECT_EQ(row.count("tp"), 4);
  EXPECT_EQ(row.text("date"), "2026-09");
  EXPECT_EQ(row.number("tpot_ms"), 9.75);
}

TEST(VllmBenchmark, AppendedResultsEachKeepTheirOwnLoadAndMetadata) {
  const std::vector<Row> rows =
      rows_of(result_with({{"request_rate", 12}, {"max_concurrency", Value()}, {"dp", "2"}}) +
              "\n" + result_with({{"request_rate", 100}}) + "\n" +
              result_with({{"request_rate", 12}, {"burstiness", 0.3}}));
  ASSERT_EQ(rows.size(), 3);
  EXPECT_EQ(rows[0].text("load"), "poisson");
  EXPECT_EQ(rows[0].count("tp"), 2);
  EXPECT_EQ(rows[1].text("load"), "closed");  // Its 32 clients never reached that rate.
  EXPECT_TRUE(rows[1].number("ttft_ms"));
  EXPECT_FALSE(rows[2].number("ttft_ms"));
}

TEST(VllmBenchmark, RefusesWhatDoesNotDescribeOneSteadyRun) {
  EXPECT_REFUSED(rows_of(result_with({}), {}), "Add --chip");
  EXPECT_REFUSED(rows_of(result_with({{"completed", 100}})), "only 100 of 320");
  EXPECT_REFUSED(rows_of(result_with({{"ramp_up_strategy", "linear"}})), "one rate at a time");
  EXPECT_REFUSED(rows_of(R"({"model_type": "llama"})"), "not a result of");
}

}  // namespace
}  // namespace flopcast
