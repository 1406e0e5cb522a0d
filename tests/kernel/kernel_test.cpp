#include "flopcast/kernel/kernel.hpp"

#include <gtest/gtest.h>

namespace flopcast {
namespace {

TEST(AttentionWork, AWindowIsNotCountedAsFull) {
  EXPECT_EQ(attended_pairs({.q_len = 2048, .kv_len = 2048}), 2'098'176);
  EXPECT_EQ(attended_pairs({.q_len = 2048, .kv_len = 2048, .window = 512}), 917'760);
}

TEST(AttentionWork, PairsAndKeysMatchTheMaskCellByCell) {
  for (const auto& [window, chunk] : {std::pair<Count, Count>{0, 0}, {3, 0}, {0, 4}}) {
    for (Count kv_len = 1; kv_len <= 12; ++kv_len) {
      for (Count q_len = 1; q_len <= kv_len; ++q_len) {
        Count pairs = 0, first_key = kv_len;
        for (Count q = kv_len - q_len; q < kv_len; ++q) {
          for (Count k = 0; k <= q; ++k) {
            if ((window > 0 && q - k >= window) || (chunk > 0 && q / chunk != k / chunk)) continue;
            ++pairs;
            first_key = std::min(first_key, k);
          }
        }
        const Attention attention{
            .q_len = q_len, .kv_len = kv_len, .window = window, .chunk = chunk};
        EXPECT_EQ(attended_pairs(attention), pairs);
        EXPECT_EQ(visible_keys(attention), kv_len - first_key);
      }
    }
  }
}

TEST(MatmulWork, CountsAMultiplyAddAsTwoAndEachOperandOnce) {
  const Work counted = work(Matmul{.m = 2, .n = 256, .k = 73, .weights = Format::int4});
  EXPECT_EQ(counted.matrix_flops, 74'752);
  EXPECT_EQ(counted.bytes_read, 2 * 73 * 2 + 73 * 256 / 2);
  EXPECT_EQ(counted.bytes_written, 2 * 256 * 2);
}

}  // namespace
}  // namespace flopcast
