#include "data/log/id_key.h"

#include <gtest/gtest.h>

#include <set>

namespace hastu::data {
namespace {

TEST(IdKey, OnlyPlainIntegersAreTheirOwnKeys) {
  EXPECT_EQ(key_of("0"), 0);
  EXPECT_EQ(key_of("7"), 7);
  EXPECT_EQ(key_of("9223372036854775807"), INT64_MAX);
  std::set<int64_t> hashes;
  for (const char* id : {"007", "00", "+7", "-7", "7.0", " 7", "", "9223372036854775808", "a"}) {
    EXPECT_LT(key_of(id), 0) << id;
    EXPECT_TRUE(hashes.insert(key_of(id)).second) << id;
  }
}

TEST(IdKey, TheHashThatCheckpointsHoldDoesNotChange) {
  EXPECT_EQ(key_of("B000FI73MA"), -6334684896019502566);
}

}  // namespace
}  // namespace hastu::data
