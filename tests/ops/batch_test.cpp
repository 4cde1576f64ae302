// The token writer against lists that were worked out by hand.
#include "ops/batch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <array>
#include <numeric>
#include <optional>
#include <set>
#include <string>

#include "ops/buffers.h"
#include "ops/token_writer.h"
#include "support/fixtures.h"

namespace hastu::ops {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using namespace test;

constexpr int kKeySlots = 16;
constexpr int64_t kUnwritten = -1;

// In a dynamic table, value v of feature f has the key 100 (f + 1) + v.
struct TestFeature {
  std::vector<int32_t> values;
  FeaturePlace place{.scope = Scope::kItem, .span = kNoItem};
};

struct TestLog {
  SequenceLayout layout;
  std::vector<TestFeature> features;
  std::vector<int64_t> times;
  std::vector<int32_t> labels, candidates;
  std::vector<NextBasket> next_baskets;
};

class BatchAssembly : public OnDevice {
 protected:
  // Every list starts as -1.
  Batch assemble(const TestLog& log, const std::vector<PlacedWindow>& windows, int sequences,
                 int rows) {
    Arena& arena = arena_.emplace(device());
    const auto integers = [&](int count) {
      return poisoned(arena, DType::kI32, {count}).data<int32_t>();
    };
    const auto longs = [&](int count) { return poisoned(arena, DType::kI64, {count}); };
    const auto optional = [&](const auto& values) {
      return values.empty() ? nullptr : array_on(arena, values);
    };
    const Batch batch{.sequences = sequences,
                      .rows = rows,
                      .predictions = rows,
                      .offsets = integers(sequences + 1),
                      .contexts = integers(sequences),
                      .candidates = integers(sequences),
                      .terms = longs(rows * log.layout.terms).data<Term>(),
                      .positions = integers(rows),
                      .times = integers(rows),
                      .target_times = integers(rows),
                      .ages = integers(rows),
                      .keys = longs(rows).data<RandomKey>(),
                      .prediction_of = integers(rows),
                      .prediction_count = integers(1),
                      .predicting_rows = integers(rows),
                      .targets = integers(rows),
                      .prediction_keys = longs(rows).data<RandomKey>(),
                      .table_keys = {longs(kKeySlots).data<int64_t>(), integers(3)}};
    std::vector<FeaturePlace> places;
    std::vector<FeatureColumn> columns;
    for (const TestFeature& feature : log.features) {
      places.push_back(feature.place);
      std::vector<int64_t> keys(100);
      std::iota(keys.begin(), keys.end(), 100 * std::ssize(places) - 1);
      columns.push_back({array_on(arena, feature.values),
                         feature.place.span == kNoItem ? nullptr : array_on(arena, keys) + 1});
    }
    terms_ = log.layout.terms;
    assemble_batch(
        device(),
        {.layout = {log.layout, array_on(arena, places), static_cast<int>(places.size())},
         .columns = {array_on(arena, columns), optional(log.times), optional(log.labels),
                     optional(log.candidates), optional(log.next_baskets)},
         .windows = array_on(arena, windows),
         .window_count = static_cast<int>(windows.size()),
         .key = RandomKey(7)},
        batch);
    return batch;
  }

  template <class T>
  std::vector<T> read(T* array, int count) const {
    return read_array(device(), array, count);
  }

  // A word a row. A term is its feature, from "a", and its row; or 0 for zeros. Padding is a dot.
  std::string tokens(const Batch& batch) const {
    const std::vector<Term> terms = read(batch.terms, batch.rows * terms_);
    std::vector<std::string> rows;
    for (auto first = terms.begin(); first != terms.end(); first += terms_) {
      std::vector<std::string> parts;
      for (const Term term : std::span(first, first->feature == kNoItem ? 0 : terms_)) {
        parts.push_back(term.row == kNoItem ? "0"
                                            : fmt::format("{:c}{}", 'a' + term.feature, term.row));
      }
      rows.push_back(parts.empty() ? "." : fmt::format("{}", fmt::join(parts, "+")));
    }
    return fmt::format("{}", fmt::join(rows, " "));
  }

 private:
  std::optional<Arena> arena_;
  int terms_ = 1;
};
INSTANTIATE_TEST_SUITE_P(, BatchAssembly, kEachDevice, path_name);

const std::vector<int32_t> kSevenItems{10, 11, 12, 13, 14, 15, 16};
const std::vector<int32_t> kSevenActions{20, 21, 22, 23, 24, 25, 26};
const std::vector<int64_t> kSevenTimes{100, 110, 130, 160, 200, 250, 310};

// A context, and then an item and an action an event, all dense.
TestLog interleaved() {
  return {.layout = {.contexts = 1, .tokens_per_event = 2},
          .features = {{kSevenItems},
                       {kSevenActions, {.scope = Scope::kEvent, .token = 1, .span = kNoItem}},
                       {{30, 31}, {.scope = Scope::kUser, .span = kNoItem}}},
          .times = kSevenTimes,
          .labels = {40, 41, 42, 43, 44, 45, 46}};
}

// The first and the last of three contexts share a table. Their keys start at 0, the actions' at 4
// and the items' at 9.
TestLog all_dynamic() {
  const auto shared = [](int token, int sharer) {
    return FeaturePlace{.scope = Scope::kUser, .token = token, .sharer = sharer, .sharers = 2};
  };
  return {
      .layout = {.contexts = 3, .tokens_per_event = 2},
      .features = {{kSevenItems, {.scope = Scope::kItem, .span = 2, .first_key = 9}},
                   {kSevenActions, {.scope = Scope::kEvent, .token = 1, .span = 1, .first_key = 4}},
                   {{30, 31}, shared(0, 0)},
                   {{40, 41}, {.scope = Scope::kUser, .token = 1, .span = kNoItem}},
                   {{50, 51}, shared(2, 1)}},
      .times = kSevenTimes};
}

TEST_P(BatchAssembly, PacksWindowsAndPadsTheRest) {
  const Batch batch = assemble({.features = {{kSevenItems}}, .times = kSevenTimes},
                               {{4, 2, 9}, {0, 3, 5, 0, 0, 0, {2, 2, 2, 2}}}, 3, 7);
  EXPECT_THAT(read(batch.offsets, 4), ElementsAre(0, 2, 5, 5));
  EXPECT_THAT(read(batch.predicting_rows, 7), ElementsAre(0, 1, 2, 3, 4, kNoItem, kNoItem));
  EXPECT_EQ(tokens(batch), "a14 a15 a10 a11 a12 . .");
  EXPECT_THAT(read(batch.targets, 7), ElementsAre(15, 16, 11, 12, 13, kNoItem, kNoItem));
  EXPECT_THAT(read(batch.positions, 7), ElementsAre(0, 1, 0, 1, 2, 0, 0));
  EXPECT_THAT(read(batch.times, 7), ElementsAre(-50, 0, -30, -20, 0, 0, 0));
  EXPECT_THAT(read(batch.target_times, 7), ElementsAre(0, 60, -20, 0, 30, 0, 0));
  const std::vector<RandomKey> keys = read(batch.keys, 7);
  EXPECT_EQ(keys[1].bits(0), RandomKey(7).child(9).child(1).bits(0));
  EXPECT_EQ(keys[4].bits(0), RandomKey(7).child(5).child(2).bits(0));
}

TEST_P(BatchAssembly, TimesSaturate) {
  const Batch batch = assemble(
      {.features = {{{0, 1, 2, 3}}}, .times = {INT64_MIN, 4, 5, INT64_MAX}}, {{0, 3}}, 1, 3);
  EXPECT_THAT(read(batch.times, 3), ElementsAre(-INT32_MAX, -1, 0));
  EXPECT_THAT(read(batch.target_times, 3), ElementsAre(-1, 0, INT32_MAX));
  EXPECT_THAT(read(batch.ages, 3), ElementsAre(kAgeBuckets - 1, 0, 0));
}

TEST_P(BatchAssembly, LongWindowWithoutTimes) {
  std::vector<int32_t> items(701);
  std::iota(items.begin(), items.end(), 0);
  const Batch batch = assemble({.features = {{items}}}, {{0, 700}}, 2, 2000);
  items.pop_back();
  items.resize(2000, kNoItem);
  std::vector<int32_t> rows;
  for (const Term term : read(batch.terms, 2000)) rows.push_back(term.row);
  EXPECT_EQ(rows, items);
  EXPECT_THAT(read(batch.target_times, 2000), Each(0));
}

TEST_P(BatchAssembly, AnEventsTokensShareItsTimesAndItsItemPredicts) {
  const Batch batch = assemble(interleaved(), {{.first_event = 2, .length = 3, .sample = 1}}, 1, 8);
  EXPECT_EQ(tokens(batch), "c31 a12 b22 a13 b23 a14 b24 .");
  EXPECT_THAT(read(batch.positions, 8), ElementsAre(0, 1, 2, 3, 4, 5, 6, 0));
  EXPECT_THAT(read(batch.times, 8), ElementsAre(-70, -70, -70, -40, -40, 0, 0, 0));
  EXPECT_THAT(read(batch.target_times, 8), ElementsAre(-70, -40, -40, 0, 0, 50, 50, 0));
  EXPECT_THAT(read(batch.prediction_of, 8), ElementsAre(-1, 0, -1, 1, -1, 2, -1, -1));
  EXPECT_THAT(read(batch.predicting_rows, 4), ElementsAre(1, 3, 5, kNoItem));
  EXPECT_THAT(read(batch.targets, 4), ElementsAre(13, 14, 15, kNoItem));
  EXPECT_EQ(read(batch.prediction_keys, 3)[2].bits(0), RandomKey(7).child(1).child(5).bits(0));
}

TEST_P(BatchAssembly, CandidatesHaveNoActionAndShareAPositionAndATime) {
  TestLog log = interleaved();
  log.layout.predicts_labels = true;
  const std::vector<PlacedWindow> windows{
      {.first_event = 1, .length = 2, .unscored = 1, .candidates = 2}};
  const Batch batch = assemble(log, windows, 2, 7);
  EXPECT_EQ(tokens(batch), "c30 a11 b21 a12 b22 a13 a14");
  EXPECT_THAT(read(batch.positions, 7), ElementsAre(0, 1, 2, 3, 4, 5, 5));
  EXPECT_THAT(read(batch.times, 7), ElementsAre(-20, -20, -20, 0, 0, 0, 0));
  EXPECT_THAT(read(batch.predicting_rows, 4), ElementsAre(3, 5, 6, kNoItem));
  EXPECT_THAT(read(batch.targets, 4), ElementsAre(42, 43, 44, kNoItem));
  EXPECT_THAT(read(batch.prediction_count, 1), ElementsAre(3));
  EXPECT_THAT(read(batch.contexts, 2), ElementsAre(1, 0));
  EXPECT_THAT(read(batch.candidates, 2), ElementsAre(2, 0));

  const auto positions = [&] { return read(assemble(log, windows, 1, 7).positions, 7); };
  log.layout.counts_back = true;
  EXPECT_THAT(positions(), ElementsAre(5, 4, 3, 2, 1, 0, 0));
  log.layout.candidate_is_event = true;
  log.layout.last_position = 5;
  EXPECT_THAT(positions(), ElementsAre(5, 5, 5, 4, 3, 2, 2));
}

TEST_P(BatchAssembly, AnAgeIsTheRootOfTheMinutesBeforeTheLatestEvent) {
  const Batch batch =
      assemble({.features = {{kSevenItems}}, .times = {0, 5460, 5461, 5940, 5941, 6000, 9000}},
               {{0, 6}}, 1, 7);
  EXPECT_THAT(read(batch.ages, 7), ElementsAre(10, 3, 2, 1, 0, 0, 0));
}

TEST_P(BatchAssembly, ASummedActionIsATermOfItsItemAndOfNoCandidate) {
  TestLog log = interleaved();
  log.layout = {.contexts = 1, .terms = 2, .predicts_labels = true};
  log.features[1].place = {.scope = Scope::kEvent, .term = 1, .span = kNoItem};
  const Batch batch =
      assemble(log, {{.first_event = 3, .length = 2, .unscored = 2, .candidates = 2}}, 1, 6);
  EXPECT_EQ(tokens(batch), "c30+0 a13+b23 a14+b24 a15+0 a16+0 .");
  EXPECT_THAT(read(batch.positions, 6), ElementsAre(0, 1, 2, 3, 3, 0));
  EXPECT_THAT(read(batch.predicting_rows, 3), ElementsAre(3, 4, kNoItem));
}

TEST_P(BatchAssembly, DynamicTermsAndTargetsAreSlotsAmongTheirTablesKeys) {
  TestLog log = all_dynamic();
  log.layout.looks_up_targets = true;
  const Batch batch = assemble(
      log, {{.first_event = 4, .length = 2, .sample = 1}, {.length = 1, .before = {7, 2, 3, 2}}}, 3,
      13);
  EXPECT_EQ(tokens(batch), "c0 d41 e1 a0 b0 a1 b1 c2 d40 e3 a3 b2 .");
  EXPECT_THAT(read(batch.table_keys.counts, 3), ElementsAre(4, 3, 5));
  EXPECT_THAT(read(batch.table_keys.keys, 15),
              ElementsAre(331, 551, 330, 550,                     // the contexts'
                          224, 225, 220, kUnwritten, kUnwritten,  // the actions'
                          114, 115, 116, 110, 111, kUnwritten));
  EXPECT_THAT(read(batch.targets, 4), ElementsAre(1, 2, 4, kNoItem));

  const std::vector<int32_t> numbers{9, 8, 7, 6, 5};
  Arena arena(device());
  renumber(device(), {array_on(arena, numbers), batch.targets}, 4);
  EXPECT_THAT(read(batch.targets, 4), ElementsAre(8, 7, 5, kNoItem));
}

// The first window has a new event and candidates, and the second only candidates.
TEST_P(BatchAssembly, CachedEventsGetNoRowsAndKeepTheirPlaces) {
  TestLog log = all_dynamic();
  log.layout.predicts_labels = true;
  log.candidates = {77, 78};
  const Batch batch = assemble(
      log,
      {{.first_event = 4, .length = 3, .sample = 1, .unscored = 3, .candidates = 2, .cached = 2},
       {.length = 2, .unscored = 2, .candidates = 1, .cached = 2, .before = {4, 2, 3, 1}}},
      2, 6);
  EXPECT_THAT(read(batch.offsets, 3), ElementsAre(0, 4, 5));
  EXPECT_EQ(tokens(batch), "a0 b0 a1 a2 a3 .");
  EXPECT_THAT(read(batch.positions, 6), ElementsAre(7, 8, 9, 9, 7, 0));
  EXPECT_THAT(read(batch.predicting_rows, 4), ElementsAre(2, 3, 4, kNoItem));
  EXPECT_THAT(read(batch.contexts, 2), ElementsAre(3, 3));
  EXPECT_THAT(read(batch.table_keys.counts, 3), ElementsAre(4, 1, 4));
  EXPECT_THAT(read(batch.table_keys.keys, 5), ElementsAre(331, 551, 330, 550, 226));
  EXPECT_THAT(read(batch.table_keys.keys + 9, 5), ElementsAre(116, 177, 178, 177, kUnwritten));
}

TEST_P(BatchAssembly, ACachedRetrievalWindowPredictsFromItsLastItem) {
  const Batch batch = assemble(interleaved(), {{.length = 4, .unscored = 3, .cached = 2}}, 1, 5);
  EXPECT_EQ(tokens(batch), "a12 b22 a13 b23 .");
  EXPECT_THAT(read(batch.times, 5), ElementsAre(-30, -30, 0, 0, 0));
  EXPECT_THAT(read(batch.target_times, 5), ElementsAre(0, 0, 40, 40, 0));
  EXPECT_THAT(read(batch.predicting_rows, 2), ElementsAre(2, kNoItem));
  EXPECT_THAT(read(batch.targets, 2), ElementsAre(14, kNoItem));
}

TEST_P(BatchAssembly, AnUnknownValueIsZerosOrTheUnknownKey) {
  TestLog log = interleaved();
  log.layout.predicts_labels = true;
  log.features[0].values[1] = log.features[1].values[0] = log.features[2].values[0] = kNoItem;
  log.candidates = {kNoItem};
  const std::vector<PlacedWindow> windows{{.length = 2, .candidates = 1}};
  EXPECT_EQ(tokens(assemble(log, windows, 1, 7)), "0 a10 0 0 b21 0 .");

  log.features[0].place.span = 0;
  const Batch batch = assemble(log, windows, 1, 7);
  EXPECT_EQ(tokens(batch), "0 a0 0 a1 b21 a2 .");
  EXPECT_THAT(read(batch.table_keys.keys, 3), ElementsAre(110, 99, 99));
}

TEST_P(BatchAssembly, CandidatesNeedNoHistory) {
  TestLog log = interleaved();
  log.layout.predicts_labels = true;
  const Batch batch = assemble(log, {{.candidates = 2}}, 1, 3);
  EXPECT_EQ(tokens(batch), "c30 a10 a11");
  EXPECT_THAT(read(batch.times, 3), Each(0));
}

// Only the host writes these.
// The baskets are 10 11 | 12 13 14 | 15 16, and each window reads the first two.
TEST_P(BatchAssembly, AnEventPredictsOneOfTheNextBasket) {
  constexpr int kWindows = 40;
  TestLog log{.features = {{kSevenItems}},
              .times = {100, 100, 130, 130, 130, 200, 200},
              .next_baskets = {{2, 3}, {1, 3}, {3, 2}, {2, 2}, {1, 2}, {0, 0}, {0, 0}}};
  std::vector<PlacedWindow> windows;
  windows.reserve(kWindows);
  for (int32_t user = 0; user < kWindows; ++user) {
    windows.push_back(
        {.length = 5, .sample = user, .before = {5 * user, 5 * user, 5 * user, 5 * user}});
  }
  const Batch batch = assemble(log, windows, kWindows, 5 * kWindows);
  const std::vector<int32_t> targets = read(batch.targets, 5 * kWindows);
  std::vector<std::set<int32_t>> drawn(5);
  for (size_t index = 0; index < targets.size(); ++index) drawn[index % 5].insert(targets[index]);
  const std::set<int32_t> second{12, 13, 14}, third{15, 16};
  EXPECT_THAT(drawn, ElementsAre(second, second, third, third, third));
  EXPECT_THAT(read(batch.target_times, 5), ElementsAre(0, 0, 70, 70, 70));

  // A dynamic table has slots for the window's items and the next one, and the third basket is
  // beyond.
  log.layout.looks_up_targets = true;
  log.features[0].place.span = 0;
  const Batch slots = assemble(log, {{.length = 3}}, 1, 3);
  EXPECT_THAT(read(slots.targets, 3),
              ElementsAre(testing::AnyOf(2, 3), testing::AnyOf(2, 3), kNoItem));
}

TEST(KeyTimes, CoverCachedTokensToo) {
  const auto key_times = [](const int64_t* times, const PlacedWindow& window) {
    const FeaturePlace place{.scope = Scope::kItem, .span = kNoItem};
    const BatchLayout layout{{.contexts = 2, .tokens_per_event = 2}, &place, 1};
    const std::array<int32_t, 7> items{};
    const FeatureColumn column{.values = items.data()};
    const Columns columns{.features = &column, .times = times};
    const Batch batch{};
    std::vector<int32_t> written(11, 99);
    TokenWriter(layout, columns, window, 0, RandomKey(), batch).write_key_times(written.data());
    return written;
  };
  for (const int32_t cached : {0, 2, 3}) {
    EXPECT_THAT(key_times(kSevenTimes.data(),
                          {.first_event = 2, .length = 3, .candidates = 2, .cached = cached}),
                ElementsAre(-70, -70, -70, -70, -40, -40, 0, 0, 0, 0, 99));
  }
  EXPECT_THAT(key_times(nullptr, {.length = 4}), ElementsAre(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 99));
}

}  // namespace
}  // namespace hastu::ops
