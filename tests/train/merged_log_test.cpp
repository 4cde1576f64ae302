#include "train/merged_log.h"

#include <gmock/gmock.h>

#include "train/training_fixture.h"

namespace hastu::train {
namespace {

using ::testing::ElementsAre;

struct OneUser {
  std::string items;
  std::vector<int64_t> times;
};

// Its letters, with a bar after the learnt ones. All of the older history has been learnt.
std::string merged(const OneUser& before, const OneUser& after) {
  data::Interactions older = log_of({before.items});
  data::Interactions newer = log_of({after.items});
  older.times = before.times;
  newer.times = after.times;
  model::reindex(model::vocabulary_of(older), model::NewIds::kAdded, newer);
  const MergedLog result = merge(older, std::array{older.event_count()}, newer);
  std::string text;
  for (const int32_t item : result.log.items) text += result.log.item_ids[item];
  return text.insert(result.learnt_events[0], "|");
}

TEST(MergedLog, WithTimesCountsEachEventOnce) {
  EXPECT_EQ(merged({"ab", {1, 2}}, {"ac", {3, 4}}), "ab|ac");
  EXPECT_EQ(merged({"ab", {1, 2}}, {"abc", {1, 2, 3}}), "ab|c");
  EXPECT_EQ(merged({"abb", {1, 2, 2}}, {"bcbb", {2, 2, 2, 2}}), "abb|cb");
  EXPECT_EQ(merged({"ac", {1, 3}}, {"bd", {2, 4}}), "abc|d");
}

TEST(MergedLog, WithoutTimesFindsTheStretchThatBothHave) {
  EXPECT_EQ(merged({"abc"}, {"de"}), "abc|de");
  EXPECT_EQ(merged({"abc"}, {"abcde"}), "abc|de");
  EXPECT_EQ(merged({"bc"}, {"abcd"}), "abc|d");
  EXPECT_EQ(merged({"abcde"}, {"bc"}), "abcde|");
  EXPECT_EQ(merged({"abcde"}, {"cdef"}), "abcde|f");
  EXPECT_EQ(merged({"abc"}, {"cd"}), "abc|cd");
  EXPECT_EQ(merged({"abc"}, {"b"}), "abc|b");
}

TEST(MergedLog, KeepsTheUsersOfBoth) {
  const data::Interactions older = labelled_log(3);
  data::Interactions newer = labelled_log(2, 1);
  model::reindex(model::vocabulary_of(older), model::NewIds::kAdded, newer);
  const MergedLog result = merge(older, std::array<int64_t, 3>{4, 0, 2}, newer);
  EXPECT_THAT(result.learnt_events, ElementsAre(4, 0, 2, 0, 0));
  EXPECT_EQ(result.log.event_count(), older.event_count() + newer.event_count());
  EXPECT_EQ(result.log.labels.back(), newer.labels.back());
  EXPECT_EQ(result.log.contexts[0].values[1], older.contexts[0].values[1]);
  EXPECT_TRUE(merge(older, {}, older).log == older);
}

}  // namespace
}  // namespace hastu::train
