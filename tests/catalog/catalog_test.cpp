#include "flopcast/catalog/catalog.hpp"

#include <gtest/gtest.h>

namespace flopcast {
namespace {

TEST(Catalog, SliceNamesCountCoresOrChips) {
  EXPECT_EQ(builtin_catalog().resolve("v5p-8").chips, 4);
  EXPECT_EQ(builtin_catalog().resolve("v6e-8").chips, 8);
  EXPECT_EQ(builtin_catalog().resolve("v5litepod-8").chips, 8);
}

}  // namespace
}  // namespace flopcast
