#include "model/retriever.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "model/retrieval_rig.h"
#include "support/fixtures.h"

namespace hastu::model {
namespace {

using ::testing::Each;
using ::testing::UnorderedElementsAre;
using namespace test;

using Row = std::vector<double>;

double silu(double x) {
  return x / (1 + std::exp(-x));
}

double dot(const double* a, const double* b, size_t count) {
  return std::inner_product(a, a + count, b, 0.0);
}

Row layer_norm(Row x, double epsilon) {
  const double mean = std::accumulate(x.begin(), x.end(), 0.0) / x.size();
  for (double& value : x) value -= mean;
  const double deviation = std::sqrt(dot(x.data(), x.data(), x.size()) / x.size() + epsilon);
  for (double& value : x) value /= deviation;
  return x;
}

Row times(const Row& x, const std::vector<float>& matrix) {
  Row product(matrix.size() / x.size());
  for (size_t at = 0; at < matrix.size(); ++at) {
    product[at % product.size()] += x[at / product.size()] * matrix[at];
  }
  return product;
}

// Every item's score under the paper's formulas, in fp64.
std::vector<float> plain_scores(const ModelConfig& config, const NamedArrays& weights,
                                const Query& query) {
  const int length = std::ssize(query.items), width = config.width, dim = config.head_dim;
  const std::vector<float>& items = weights.at("item_embedding.weight").values;
  std::vector<Row> x(length, Row(width));
  for (int at = 0; at < length * width; ++at) {
    x[at / width][at % width] =
        std::sqrt(width) * items[query.items[at / width] * width + at % width] +
        weights.at("position_embedding.weight").values[at];
  }
  for (int layer = 0; layer < config.layers; ++layer) {
    const auto own = [&](const char* name) -> const std::vector<float>& {
      return weights.at("layers." + std::to_string(layer) + "." + name).values;
    };
    std::vector<Row> uvqk;
    for (const Row& row : x) {
      uvqk.push_back(times(layer_norm(row, config.norm_epsilon), own("uvqk.weight")));
      for (double& value : uvqk.back()) value = silu(value);
    }
    enum Part { kU, kV, kQ, kK };
    const auto part = [&](int row, int head, Part which) {
      return &uvqk[row][(4 * head + which) * dim];
    };
    for (int i = 0; i < length; ++i) {
      const int64_t next_time = i + 1 < length ? query.times[i + 1] : query.query_time;
      const int64_t now = config.time_bias == TimeBias::kNextEvent ? next_time : query.times[i];
      Row y(config.heads * dim);
      for (int j = 0; j <= i; ++j) {
        const double gap = std::max<double>(1, now - query.times[j]);
        const double bias = own("position_bias")[config.positions - 1 + j - i] +
                            own("time_bias")[static_cast<int>(std::log(gap) / 0.301)];
        for (int head = 0; head < config.heads; ++head) {
          const double weight =
              silu(dot(part(i, head, kQ), part(j, head, kK), dim) + bias) / config.positions;
          for (int at = 0; at < dim; ++at) y[head * dim + at] += weight * part(j, head, kV)[at];
        }
      }
      y = layer_norm(y, config.norm_epsilon);
      for (int at = 0; at < std::ssize(y); ++at) y[at] *= part(i, at / dim, kU)[at % dim];
      y = times(y, own("projection.weight"));
      for (int at = 0; at < width; ++at) x[i][at] += y[at] + own("projection.bias")[at];
    }
  }
  std::vector<float> scores;
  const double* user = x.back().data();
  for (auto first = items.begin(); first != items.end(); first += width) {
    const Row item(first, first + width);
    scores.push_back(dot(user, item.data(), width) /
                     std::sqrt(dot(user, user, width) * dot(item.data(), item.data(), width)));
  }
  return scores;
}

std::vector<float> scores_by_item(const Recommendation& everything) {
  std::vector<float> scores(everything.items.size());
  for (size_t at = 0; at < scores.size(); ++at)
    scores[everything.items[at]] = everything.scores[at];
  return scores;
}

class Ranks : public OnDevice {
 protected:
  Retriever& start(const ModelConfig& config, const NamedArrays& weights) {
    retriever_.reset();
    model_.emplace(device(), config, Use::kInference).import_weights(weights);
    return retriever_.emplace(*model_);
  }
  double score_error() const { return device().is_cuda() ? 0.01 : 1e-5; }

 private:
  std::optional<Model> model_;
  std::optional<Retriever> retriever_;
};
INSTANTIATE_TEST_SUITE_P(, Ranks, kEachKernel, path_name);

TEST_P(Ranks, ScoresFollowThePapersFormulas) {
  for (const TimeBias time_bias : {TimeBias::kOwnEvent, TimeBias::kNextEvent}) {
    ModelConfig config = smooth_config();
    config.time_bias = time_bias;
    const NamedArrays weights = lively_weights(config);
    const TinyLog log = random_log(config.items, {70, 1, 9});
    std::vector<Query> queries;
    queries.reserve(log.windows.size());
    for (const Window& window : log.windows) queries.push_back(log.query_of(window));
    const auto found = start(config, weights).recommend(queries, 1000);
    for (size_t user = 0; user < queries.size(); ++user) {
      EXPECT_TRUE(std::ranges::is_sorted(found[user].scores, std::greater<>()));
      EXPECT_LE(
          max_difference(scores_by_item(found[user]), plain_scores(config, weights, queries[user])),
          score_error())
          << "user " << user;
    }
  }
}

// More users than one batch holds, and then more items than one chunk of scores does.
TEST_P(Ranks, AUserAloneOrAmongManyGetsTheSameAnswer) {
  for (const auto& [items, users] : {std::pair{45, 2500}, {1'100'000, 70}}) {
    ModelConfig config = smooth_config();
    config.items = items;
    config.width = 8;
    std::vector<int> lengths(users);
    for (int user = 0; user < users; ++user) lengths[user] = user % 50 == 0 ? 150 : 1 + user % 7;
    const TinyLog log = random_log(items, lengths);
    const Events events(device(), log.items, log.times);
    std::vector<Query> queries;
    for (const Window& window : log.windows) {
      queries.push_back(log.query_of(window));
      queries.back().excluded = queries.back().items.last(1);
    }
    const Model model(device(), config, Use::kInference);
    Retriever retriever(model);
    const auto ranks = retriever.target_ranks(events, log.tests(), Removed::kInputItems);
    const auto best = retriever.recommend(queries, 5);
    ASSERT_EQ(std::ssize(ranks), users);
    ASSERT_EQ(std::ssize(best), users);
    for (const int user : {0, 17, 50, users - 1}) {
      SCOPED_TRACE(testing::Message() << "user " << user << " of " << users);
      const std::vector<Window> window{log.tests()[user]};
      EXPECT_NEAR(retriever.target_ranks(events, window, Removed::kInputItems)[0], ranks[user],
                  score_error() * items);
      const Recommendation alone = retriever.recommend(std::span(queries).subspan(user, 1), 5)[0];
      EXPECT_LE(max_difference(alone.scores, best[user].scores), score_error());
    }
  }
}

TEST_P(Ranks, ARankIsThePlaceInTheRecommendation) {
  const ModelConfig config = smooth_config();
  const TinyLog log = random_log(config.items, {150, 3, 20, 1, 8, 40});
  const Events events(device(), log.items, log.times);
  Retriever& retriever = start(config, lively_weights(config));
  for (const Removed removed : {Removed::kInputItems, Removed::kNothing}) {
    std::vector<Query> queries;
    for (const Window& window : log.windows) {
      queries.push_back(log.query_of(window));
      if (removed == Removed::kInputItems) queries.back().excluded = queries.back().items;
    }
    std::vector<int32_t> places;
    for (const Recommendation& best : retriever.recommend(queries, config.items)) {
      const Window& window = log.windows[places.size()];
      const auto target = std::ranges::find(best.items, log.items[window.first + window.length]);
      places.push_back(target == best.items.end() ? kMissed : 1 + (target - best.items.begin()));
    }
    EXPECT_EQ(retriever.target_ranks(events, log.tests(), removed), places);
    EXPECT_EQ(places[0] == kMissed, removed == Removed::kInputItems) << "a target seen before";
  }
}

TEST_P(Ranks, OnlyTheLatestEventsAreRead) {
  const ModelConfig config = smooth_config();
  const TinyLog log = random_log(config.items, {400});
  const std::vector queries{log.query_of({0, 400}), log.query_of({250, 150})};
  const auto best = start(config, lively_weights(config)).recommend(queries, config.items);
  EXPECT_LE(max_difference(scores_by_item(best[0]), scores_by_item(best[1])), score_error());
}

TEST_P(Ranks, ConstantOrNanWeightsAreNeverPerfect) {
  const ModelConfig config{.items = 2, .time_bias = TimeBias::kNone};
  const TinyLog log = random_log(config.items, {4, 9});
  const Events events(device(), log.items, {});
  const std::vector queries{Query{.items = log.items}};
  NamedArrays weights = lively_weights(config);

  std::ranges::fill(weights["item_embedding.weight"].values, 1.0F);
  Retriever& constant = start(config, weights);
  EXPECT_THAT(constant.target_ranks(events, log.tests(), Removed::kNothing), Each(2));
  EXPECT_EQ(constant.recommend(queries, 9)[0].items, (std::vector{0, 1}));

  weights["layers.1.projection.bias"].values[0] = NAN;
  Retriever& broken = start(config, weights);
  EXPECT_THAT(broken.target_ranks(events, log.tests(), Removed::kNothing), Each(kMissed));
  EXPECT_THROW(broken.recommend(queries, 1), Error);
}

TEST(Retriever, HonoursExclusionsAndRefusesBadQueries) {
  const Model model(Device::cpu(), {.items = 4}, Use::kInference);
  Retriever retriever(model);
  const std::vector<int32_t> items{0, 1}, repeated{3, 0, 3}, all{0, 1, 2, 3}, unknown{1, 4};
  const std::vector<int64_t> times{5, 6};
  const auto best = [&](const Query& query, int count = 9) {
    return retriever.recommend(std::span(&query, 1), count)[0].items;
  };
  EXPECT_THAT(best({items, times, 0, repeated}), UnorderedElementsAre(1, 2));
  EXPECT_TRUE(best({items, times, 0, all}).empty());
  EXPECT_TRUE(retriever.recommend({}, 3).empty());
  EXPECT_THROW(best({items, times}, 0), InputError);
  EXPECT_THROW(best({}), InputError);
  EXPECT_THROW(best({items}), InputError);
  EXPECT_THROW(best({unknown, times}), InputError);
  EXPECT_THROW(best({items, times, 0, unknown}), InputError);
}

}  // namespace
}  // namespace hastu::model
