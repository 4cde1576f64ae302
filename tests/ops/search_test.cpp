// The search of a catalogue, against a plain scan in doubles.
#include "ops/topk/search.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "core/random.h"
#include "ops/buffers.h"
#include "ops/topk/graph_search.h"
#include "ops/topk/tile_products.h"

namespace hastu::ops {
namespace {

using ::testing::ElementsAre;
using namespace test;

std::vector<float> uniform_values(int64_t count, uint64_t seed, float size = 1) {
  std::vector<float> values(count);
  const RandomKey key(seed);
  for (int64_t index = 0; index < count; ++index)
    values[index] = size * (2 * key.uniform(index) - 1);
  return values;
}

// Vectors in a device's memory, and what is asked about them.
class Searched {
 public:
  Searched(const Device& device, int width, const std::vector<float>& items,
           const std::vector<float>& users)
      : arena_(device),
        items_(arena_, static_cast<int32_t>(items.size() / width), width),
        users_(arena_, static_cast<int32_t>(users.size() / width), width),
        search_(make_search(arena_, items_, users_, items_.size())),
        item_values_(items),
        user_values_(users),
        priors_(items_.size()),
        excluded_(users_.size()),
        bitmaps_(users_.size()),
        queries_(users_.size()) {
    items_.write(0, items_.size(), floats_on(arena_, DType::kF32, {items_.size(), width}, items));
    users_.write(0, users_.size(), floats_on(arena_, DType::kF32, {users_.size(), width}, users));
  }

  void set_priors(std::vector<float> priors) { items_.set_priors(0, priors_ = std::move(priors)); }
  void exclude(int user, std::vector<int32_t> items) {
    queries_[user].excluded = excluded_[user] = std::move(items);
  }
  // For the users from `first` to before `end`.
  void allow(int first, int end, const std::function<bool(int32_t)>& holds) {
    std::vector<uint32_t> words(ceil_div(items_.size(), 32));
    for (int32_t item = 0; item < items_.size(); ++item)
      words[item / 32] |= (holds(item) ? 1U : 0U) << item % 32;
    const uint32_t* const on_device = array_on(arena_, words);
    for (int user = first; user < end; ++user) {
      bitmaps_[user] = words;
      queries_[user].allowed = on_device;
    }
  }

  std::vector<Found> find(const std::vector<int>& tops) {
    for (size_t user = 0; user < queries_.size(); ++user)
      queries_[user].top = tops[user % tops.size()];
    return search_->find(queries_);
  }
  Search& search() { return *search_; }
  std::unique_ptr<GraphSearch> graph() {
    return std::make_unique<GraphSearch>(items_, users_, *search_);
  }
  std::vector<SearchQuery>& queries() { return queries_; }
  double error() const { return arena_.device().is_cuda() ? 4e-5 : 2e-6; }

  // With kRemovedScore for the items that the user may not get.
  std::vector<double> plain_scores(int user) const {
    const int64_t width = items_.view().width;
    const auto product = [&](const float* a, const float* b) {
      double sum = 0;
      for (int64_t column = 0; column < width; ++column) sum += double{a[column]} * b[column];
      return sum;
    };
    const float* const own = &user_values_[user * width];
    const double own_squares = product(own, own);
    std::vector<double> scores(items_.size(), kRemovedScore);
    for (int32_t item = 0; item < items_.size(); ++item) {
      if (!bitmaps_[user].empty() && !has_item(bitmaps_[user].data(), item)) continue;
      const float* const row = &item_values_[item * width];
      scores[item] = product(own, row) / std::sqrt(own_squares * product(row, row)) + priors_[item];
    }
    for (const int32_t item : excluded_[user]) scores[item] = kRemovedScore;
    return scores;
  }

  void expect_best(int user, const Found& found) const {
    SCOPED_TRACE(testing::Message() << "user " << user << ", top " << queries_[user].top);
    const std::vector<double> scores = plain_scores(user);
    std::vector<double> sorted = scores;
    std::erase(sorted, kRemovedScore);
    const auto count = std::min<ptrdiff_t>(queries_[user].top, std::ssize(sorted));
    std::ranges::partial_sort(sorted, sorted.begin() + count, std::greater());
    ASSERT_EQ(std::ssize(found.best), count);
    for (ptrdiff_t place = 0; place < count; ++place) {
      ASSERT_NEAR(found.best[place].score(), sorted[place], error()) << place;
      ASSERT_NEAR(found.best[place].score(), scores[found.best[place].item()], error()) << place;
      ASSERT_TRUE(place == 0 || found.best[place].order < found.best[place - 1].order) << place;
    }
  }

 private:
  Arena arena_;
  UnitVectors items_, users_;
  std::unique_ptr<Search> search_;
  std::vector<float> item_values_, user_values_, priors_;
  std::vector<std::vector<int32_t>> excluded_;
  std::vector<std::vector<uint32_t>> bitmaps_;
  std::vector<SearchQuery> queries_;
};

std::vector<int32_t> items_in(const Found& found) {
  std::vector<int32_t> items(found.best.size());
  std::ranges::transform(found.best, items.begin(), &ScoredItem::item);
  return items;
}

class Searching : public OnDevice {
 protected:
  Searched random(int items, int width, int users) const {
    return {device(), width, uniform_values(int64_t{items} * width, 1),
            uniform_values(int64_t{users} * width, 2)};
  }
};
INSTANTIATE_TEST_SUITE_P(, Searching, kEachDevice, path_name);

// Each width has a kernel of its own on a GPU, which takes a sample of the largest catalogue.
TEST_P(Searching, FindsWhatAPlainScanFinds) {
  struct Case {
    int items, width, users;
  };
  for (const auto [items, width, users] : {Case{1, 8, 1},
                                           {45, 48, 3},
                                           {3001, 128, 300},
                                           {1000, 136, 21},
                                           {700, 512, 9},
                                           {300, 1096, 70},
                                           {100'003, 16, 27}}) {
    SCOPED_TRACE(testing::Message() << items << " items of width " << width);
    Searched searched = random(items, width, users);
    searched.set_priors(uniform_values(items, 3, 0.1F));
    const std::vector<Found> first = searched.find({20});
    for (int user = 0; user < users; user += 2) {
      std::vector<int32_t> seen = items_in(first[user]);
      seen.push_back(seen.front());
      searched.exclude(user, seen);
    }
    for (const bool alike : {false, true}) {
      searched.allow(alike ? 0 : users / 2, users, [](int32_t item) { return item % 3 != 1; });
      if (!alike) searched.allow(users - 1, users, [](int32_t item) { return item % 101 == 0; });
      const std::vector<Found> found = searched.find({10, 1, 100, 0, 4096, 5000, 129});
      for (int user = 0; user < users; ++user) {
        if (user < 7 || user >= users - 3) searched.expect_best(user, found[user]);
      }
    }
  }
}

// Filters that keep from almost nothing to almost all, scattered or in runs, and one for the batch
// or one a user.
TEST_P(Searching, KeepsToRandomFilters) {
  constexpr int kUsers = 3;
  Searched searched = random(device().is_cuda() ? 300'007 : 5003, 16, kUsers);
  for (int trial = 0; trial < 12; ++trial) {
    SCOPED_TRACE(testing::Message() << "trial " << trial);
    const float share = std::array{1e-4F, 0.01F, 0.9F}[trial % 3];
    const int run = trial % 2 == 0 ? 1 : 100;
    for (int first = 0; first < (trial < 6 ? 1 : kUsers); ++first) {
      const RandomKey key = RandomKey(trial).child(first);
      searched.allow(first, kUsers, [&](int32_t item) { return key.uniform(item / run) < share; });
    }
    const std::vector<Found> found = searched.find({10, 100, 1});
    for (int user = 0; user < kUsers; ++user) searched.expect_best(user, found[user]);
  }
}

TEST_P(Searching, AUserAloneOrAmongManyGetsTheSameBits) {
  Searched searched = random(70'000, 32, 130);
  const Found among_many = searched.find({50, 700})[0];
  const Found alone = searched.search().find(std::span(searched.queries()).first(1))[0];
  EXPECT_TRUE(
      std::ranges::equal(alone.best, among_many.best, {}, &ScoredItem::order, &ScoredItem::order));

  std::vector<int32_t> candidates = items_in(alone);
  candidates.push_back(-1);
  const SearchQuery query{.candidates = candidates};
  const std::vector<float> scores = searched.search().find({&query, 1})[0].scores;
  EXPECT_TRUE(std::ranges::equal(alone.best, std::span(scores).first(50), {}, &ScoredItem::score));
  EXPECT_EQ(scores.back(), kUnknownItemScore);
}

// The coarse vectors cannot tell these items apart, and a GPU's lists overflow.
TEST_P(Searching, TellsNearlyEqualItemsApartAndTakesTheFirstOfEqualOnes) {
  constexpr int kItems = 80'000, kWidth = 16;
  for (const float spread : {2e-3F, 0.0F}) {
    std::vector<float> items = uniform_values(int64_t{kItems} * kWidth, 1, spread);
    for (size_t index = 0; index < items.size(); ++index)
      items[index] += std::sin(index % kWidth + 1.0F);
    Searched searched(device(), kWidth, items, uniform_values(int64_t{2} * kWidth, 2));
    searched.exclude(1, {1});
    const std::vector<Found> found = searched.find({100, 3});
    for (const int user : {0, 1}) searched.expect_best(user, found[user]);
    if (spread > 0) continue;
    EXPECT_THAT(items_in(found[1]), ElementsAre(0, 2, 3));
    const Threshold threshold{1, found[1].best[0].score()};
    EXPECT_THAT(searched.search().count_reaching(searched.queries(), {&threshold, 1}, kItems),
                ElementsAre(kItems - 1));
  }
}

// Among so many users, a GPU guesses too high a threshold for some.
TEST_P(Searching, AlwaysFindsAsManyAsAreWanted) {
  const int users = device().is_cuda() ? 8000 : 20;
  Searched searched = random(66'000, 8, users);
  searched.allow(0, users, [](int32_t item) { return item % 200 == 0; });
  for (const Found& found : searched.find({150})) ASSERT_EQ(found.best.size(), 150U);
}

TEST_P(Searching, CountsExactlyToTheDepthAndCloselyBelowIt) {
  constexpr int kDepth = 200;
  for (const auto& [items, width] : {std::pair{45, 8}, {20'001, 72}, {2000, 256}, {600, 520}}) {
    constexpr int kUsers = 5;
    Searched searched = random(items, width, kUsers);
    searched.set_priors(uniform_values(items, 3, 0.1F));
    searched.allow(0, kUsers, [](int32_t item) { return item % 5 != 1; });
    searched.exclude(1, items_in(searched.find({30})[1]));
    searched.exclude(2, {1, 3, 3, 7});
    const std::vector<Found> all = searched.find({items});
    std::vector<Threshold> thresholds;
    std::vector<int32_t> places;
    for (int32_t user = 0; user < kUsers; ++user) {
      const std::vector<ScoredItem>& best = all[user].best;
      for (int32_t place = 0; place < std::ssize(best); place += place < 2 * kDepth ? 1 : 997) {
        if (place + 1 < std::ssize(best) && best[place + 1].score() == best[place].score())
          continue;
        thresholds.push_back({user, best[place].score()});
        places.push_back(place + 1);
      }
    }
    const std::vector<int32_t> counts =
        searched.search().count_reaching(searched.queries(), thresholds, kDepth);
    ASSERT_EQ(counts.size(), places.size());
    for (size_t threshold = 0; threshold < thresholds.size(); ++threshold) {
      ASSERT_EQ(counts[threshold] > kDepth, places[threshold] > kDepth);
      ASSERT_NEAR(counts[threshold], places[threshold],
                  places[threshold] > kDepth ? std::sqrt(places[threshold]) : 0)
          << items << " items";
    }
  }
}

TEST_P(Searching, AScoreThatIsNotANumberIsSeen) {
  std::vector<float> items = uniform_values(int64_t{500} * 8, 1);
  items[size_t{321} * 8] = NAN;
  std::vector<float> users = uniform_values(16, 2);
  users[8] = INFINITY;
  Searched searched(device(), 8, items, users);
  const std::vector<Found> found = searched.find({2});
  EXPECT_EQ(found[0].best.at(0).item(), 321);
  EXPECT_TRUE(std::isnan(found[1].best.at(1).score()));
  const Threshold threshold{0, found[0].best[1].score()};
  EXPECT_THAT(searched.search().count_reaching(searched.queries(), {&threshold, 1}, 10),
              ElementsAre(2));
}

TEST(GraphSearch, FindsMostOfTheBestAndKeepsToTheRestrictions) {
  if (!GraphSearch::is_available()) GTEST_SKIP() << "this build has no hnswlib";
  constexpr int kItems = 3000, kWidth = 40, kUsers = 40, kTop = 10;
  Searched searched(Device::cpu(), kWidth, uniform_values(int64_t{kItems} * kWidth, 1),
                    uniform_values(int64_t{kUsers} * kWidth, 2));
  searched.set_priors(uniform_values(kItems, 3, 0.1F));
  searched.exclude(0, items_in(searched.find({50})[0]));
  searched.allow(1, 2, [](int32_t item) { return item % 2 == 0; });
  searched.allow(2, 3, [](int32_t item) { return item % 500 == 0; });  // too few for a walk
  const std::vector<int32_t> candidates{5, -1};
  searched.queries()[3].candidates = candidates;
  const std::vector<Found> exact = searched.find({kTop});
  const std::vector<Found> found = searched.graph()->find(searched.queries(), true);

  ptrdiff_t hits = 0;
  for (int user = 0; user < kUsers; ++user) {
    ASSERT_EQ(found[user].best.size(), exact[user].best.size());
    EXPECT_EQ(found[user].scores, exact[user].scores);
    const std::vector<double> scores = searched.plain_scores(user);
    for (const ScoredItem scored : found[user].best) {
      EXPECT_NEAR(scored.score(), scores[scored.item()], searched.error());
      hits += std::ranges::count(exact[user].best, scored.order, &ScoredItem::order);
    }
  }
  EXPECT_GE(hits, 0.9 * kUsers * kTop);
}

TEST(TileMultipliers, AgreeWithEachOther) {
  constexpr int kWidth = 40, kUsers = 23;
  Arena arena(Device::cpu());
  UnitVectors vectors(arena, UnitVectors::kTileRows, kWidth);
  std::vector<float> values = uniform_values(int64_t{vectors.size()} * kWidth, 1);
  std::fill_n(values.begin(), kWidth, -1.0F);  // the largest sums
  vectors.write(0, vectors.size(), floats_on(arena, DType::kF32, {vectors.size(), kWidth}, values));
  std::vector<CoarseUser> users(kUsers);
  for (int user = 0; user < kUsers; ++user) users[user] = CoarseUser::of(vectors.view(), user);

  std::vector<TileProducts> plain(kUsers);
  tile_multipliers().back().multiply(vectors.view().coarse, kWidth, users, plain.data());
  EXPECT_GE(plain[0].of_rows[0], 126 * 126 * kWidth);
  for (const TileMultiplier& multiplier : tile_multipliers()) {
    std::vector<TileProducts> products(kUsers);
    multiplier.multiply(vectors.view().coarse, kWidth, users, products.data());
    for (int user = 0; user < kUsers; ++user) {
      EXPECT_THAT(products[user].of_rows, testing::ElementsAreArray(plain[user].of_rows))
          << multiplier.name;
    }
  }
}

TEST(ScoredItem, KeepsItsScoreAndItem) {
  for (const float score : {kRemovedScore, -2.5F, 0.0F, 1e-40F, 3.0F}) {
    EXPECT_EQ(ScoredItem::of(score, 77).score(), score);
    EXPECT_EQ(ScoredItem::of(score, INT32_MAX).item(), INT32_MAX);
  }
  EXPECT_EQ(ScoredItem::of(-0.0F, 1).order, ScoredItem::of(0.0F, 1).order);
  EXPECT_TRUE(std::isnan(ScoredItem::of(-NAN, 1).score()));
}

}  // namespace
}  // namespace hastu::ops
