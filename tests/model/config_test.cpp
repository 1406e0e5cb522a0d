#include <filesystem>

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/table.hpp"
#include "flopcast/model/load.hpp"
#include "flopcast/model/memory.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

TEST(Samples, EveryTextGeneratorHasTransformersCount) {
  SKIP_WITHOUT_SHARED();
  const std::string folder = shared_path("samples/hf-configs/");
  int read = 0;
  for (const Row& row : read_table(folder + "breakdown.csv", {{"file", "parameters"}}).rows) {
    SCOPED_TRACE(row.text("file"));
    try {
      const ParameterCounts counts =
          count_parameters(load_model(folder + std::string(row.text("file"))));
      EXPECT_EQ(counts.total, row.required_count("parameters"));
      EXPECT_EQ(counts.towers, row.required_count("vision_parameters", 0));
      EXPECT_EQ(counts.routed, row.required_count("routed_expert_parameters", 0));
      ++read;
    } catch (const UserError& error) {
      EXPECT_NE(std::string(error.what()).find("flopcast import"), std::string::npos)
          << error.what();
    }
  }
  EXPECT_EQ(read, 58);
}

TEST(Presets, AllLoadAndSoDoTheMeasuredModels) {
  for (const std::string& name : preset_names()) EXPECT_EQ(load_model(name).name, name);
  for (const BuiltinFile& file : builtin_files("measurements/models/")) {
    EXPECT_GT(count_parameters(parse_model(file.text, std::string(file.stem()))).total, 100e6);
  }
}

}  // namespace
}  // namespace flopcast
