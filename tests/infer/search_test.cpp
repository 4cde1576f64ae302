// The search of the catalogue, which on a GPU is fused for up to 128 items.
#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "serve/rig.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

using serve::Action;

using Search = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Search, kEachDevice, path_name);

// Each user asks three ways in one pass, so that all three read the same vector.
TEST_P(Search, FindsTheBestOfWhatIsNotExcluded) {
  constexpr std::array kTops{1, 10, 100, 128, 129};
  for (const int items : {45, 5003, 200'000}) {
    if (items > serve::kMaxTop && !device().is_cuda()) break;  // it is for blocks of several tiles
    SCOPED_TRACE(items);
    model::ModelConfig config = serving_recipe("own_event");
    config.schema.features.front().values = items;
    config.width = 44;
    const Rig rig(device(), config);
    serve::Engine engine(device(), rig.source(), rig.options());

    std::vector<Asking> requests;
    for (const int top : kTops) {
      const History history = rig.history(top, 12);
      const Answer best = engine.call(Action::kRecommend, {.history = history, .top = 60});
      std::vector<std::string> exclude = history.items;
      for (size_t place = 0; place < best.items.size(); place += 2)
        exclude.push_back(best.items[place]);
      requests.emplace_back(Action::kRecommend,
                            Request{.history = history, .top = top, .exclude = exclude});
      requests.emplace_back(Action::kRecommend,
                            Request{.history = history, .top = 400, .include_seen = true});
      requests.emplace_back(Action::kRank, Request{.history = history, .candidates = best.items});
    }
    const std::vector<serve::Outcome> outcomes = together(engine, requests);

    for (size_t first = 0; first < requests.size(); first += 3) {
      const Request& request = requests[first].second;
      const Answer& found = outcomes[first].answer;
      const Answer& many = outcomes[first + 1].answer;
      const Answer& ranked = outcomes[first + 2].answer;
      std::map<std::string, float> score_of;
      std::vector<float> expected;
      for (size_t place = 0; place < many.items.size(); ++place) {
        score_of[many.items[place]] = many.scores[place];
        if (std::ranges::count(request.exclude, many.items[place]) > 0) continue;
        if (std::ssize(expected) < request.top) expected.push_back(many.scores[place]);
      }
      EXPECT_LE(max_difference(found.scores, expected), 1e-5) << request.top;
      EXPECT_EQ(std::set(found.items.begin(), found.items.end()).size(), expected.size());
      for (const std::string& item : found.items)
        EXPECT_EQ(std::ranges::count(request.exclude, item), 0);
      for (const Answer* answer : {&found, &ranked}) {
        ASSERT_FALSE(answer->items.empty());
        for (size_t place = 0; place < answer->items.size(); ++place) {
          EXPECT_NEAR(answer->scores[place], score_of.at(answer->items[place]), 1e-5);
        }
      }
    }
  }
}

}  // namespace
}  // namespace hastu::test
