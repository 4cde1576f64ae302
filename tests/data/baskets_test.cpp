#include "data/baskets.h"

#include <gmock/gmock.h>

#include "data/small_logs.h"

namespace hastu::data {
namespace {

Interactions timed(const std::string& items, std::vector<int64_t> times) {
  Interactions log = test::log_of({items});
  log.times = std::move(times);
  return log;
}

TEST(Baskets, GetOneOrderWhateverTheFilesAndKeepTheirLabels) {
  Interactions one = timed("abCdeCf", {1, 2, 2, 2, 2, 3, 3});
  Interactions other = one;
  for (std::vector<int32_t>* column : {&other.items, &other.labels})
    std::reverse(column->begin() + 1, column->begin() + 5);
  order_baskets(one);
  order_baskets(other);
  EXPECT_TRUE(one == other);
  EXPECT_EQ(one.items[0], 0);
  for (size_t event = 0; event < one.items.size(); ++event)
    EXPECT_EQ(one.labels[event], one.items[event] == 2);
  EXPECT_TRUE(has_baskets(one));
  EXPECT_FALSE(has_baskets(timed("ab", {1, 2})));
}

TEST(Baskets, AreHeldOutWhole) {
  const auto cuts_of = [](const std::vector<int64_t>& times, int candidates = 0) {
    const UserParts parts =
        parts_of(timed(std::string(times.size(), 'a'), times),
                 {.config = {.validation = true}, .candidates = candidates, .baskets = true})
            .users[0];
    return std::pair(parts.validation.begin, parts.test.begin);
  };
  using Cuts = std::pair<int64_t, int64_t>;
  EXPECT_EQ(cuts_of({1, 2, 2, 3, 3, 3}), Cuts(1, 3));
  EXPECT_EQ(cuts_of({1, 1, 2, 2}), Cuts(2, 2));
  EXPECT_EQ(cuts_of({1, 1, 1}), Cuts(3, 3));
  EXPECT_EQ(cuts_of({1, 2, 3, 4, 4, 4, 5, 6}, 3), Cuts(3, 6));
}

}  // namespace
}  // namespace hastu::data
