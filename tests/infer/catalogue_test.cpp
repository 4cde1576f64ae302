// Filters, caps and changes of the catalogue, against a plain scan of every item's score.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <bit>
#include <map>
#include <numeric>
#include <set>

#include "data/datasets/synthetic.h"
#include "data/items/attribute_reader.h"
#include "infer/responder.h"
#include "model/retrieval_rig.h"
#include "support/fixtures.h"
#include "support/message_of.h"

namespace hastu::infer {
namespace {

using ::testing::ElementsAre, ::testing::HasSubstr;

struct Product {
  int shelf = 0;
  int price = 0;
  bool is_withdrawn = false;

  std::string cells() const { return fmt::format(R"({{"shelf":"s{}","price":{}}})", shelf, price); }
};

Product any_product(RandomKey key) {
  return {static_cast<int>(key.below(0, 12)), static_cast<int>(key.below(1, 100))};
}

// A model with initial weights and random signals. Its table has 50 items that its log lacks.
class Shop : public test::OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (IsSkipped()) return;
    std::string table = "item,shelf,price\n";
    for (int32_t row = 0; row < log_.item_count() + 50; ++row) {
      const std::string id =
          row < log_.item_count() ? std::string(log_.item_ids[row]) : fmt::format("new{}", row);
      const Product& product = products_[id] = any_product(RandomKey(row));
      table += fmt::format("{},s{},{}\n", id, product.shelf, product.price);
    }
    const test::ScratchFolder folder;
    model::Attributes attributes{data::read_attributes(folder.write("items.csv", table))};
    attributes.lexicon = model::extended({}, attributes.table, log_.item_count());
    model::Vocabulary vocabulary = model::vocabulary_of(log_);
    model::ModelConfig config{
        .schema = test::dense_items(log_.item_count()), .width = 16, .head_dim = 16};
    config.schema.features[0].attributes = vocabulary.columns[0].attributes =
        std::make_shared<const model::Attributes>(std::move(attributes));
    const model::Model trained(Device::cpu(), config, model::Use::kInference);
    config.schema.features[0].grow_to(static_cast<int32_t>(products_.size()));
    auto model = std::make_unique<model::Model>(device(), config, model::Use::kInference, nullptr,
                                                model::Start::kZeros);
    model->import_weights(trained.export_weights(), model::Growth::kAllowed);
    responder_.emplace(Trained{std::move(model), vocabulary, log_, "", any_signals()},
                       Limits{.batch = 8, .top = 64});
    responder_->capture_graphs();
  }

  signals::Signals any_signals() const {
    data::Parts parts;
    for (int32_t user = 0; user < log_.user_count(); ++user) {
      parts.users.push_back({.train = {log_.offsets[user], log_.offsets[user + 1]}});
    }
    signals::FlatCombiner weights{};
    for (size_t index = 0; index < weights.size(); ++index) {
      weights[index] = RandomKey(2).uniform(index) - 0.5F;
    }
    auto combiner = std::bit_cast<signals::Combiner>(weights);
    combiner.ceilings.fill(3);
    return {.of_items = {{signals::count_items(log_, parts, false), combiner}}};
  }

  Answer ask(Action action, const Request& request) {
    return responder_->answer(action, {&request, 1}).front();
  }

  void post(const std::string& id, const Product& product) {
    const ItemChange change{id, product.cells(), product.is_withdrawn};
    responder_->check_items({&change, 1});
    responder_->change_items({&change, 1});
    products_[id] = product;
  }

  // The scores of the best items that pass, with at most `cap` of a shelf.
  std::vector<float> scan(const std::string& user, int top, int cap,
                          const std::function<bool(const std::string&, const Product&)>& passes) {
    Request request{.user = user};
    for (const auto& [id, product] : products_) {
      if (!product.is_withdrawn && passes(id, product)) request.candidates.push_back(id);
    }
    if (request.candidates.empty()) return {};
    const Answer all = ask(Action::kRank, request);
    std::vector<size_t> order(all.items.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](size_t place) { return all.scores[place]; });
    std::map<int, int> of_shelves;
    std::vector<float> best;
    for (const size_t place : order) {
      if (std::ssize(best) < top && ++of_shelves[products_[all.items[place]].shelf] <= cap) {
        best.push_back(all.scores[place]);
      }
    }
    return best;
  }

  float rounding() const { return device().is_cuda() ? 5e-3F : 1e-5F; }
  std::string user(int32_t index) const { return std::string(log_.user_ids[index]); }

  data::Interactions log_ = data::synthetic_log({.users = 60, .items = 300, .mean_length = 12});
  std::map<std::string, Product> products_;
  std::optional<Responder> responder_;
};
INSTANTIATE_TEST_SUITE_P(, Shop, test::kEachDevice, test::path_name);

TEST_P(Shop, FilteredAnswersAreThoseOfAPlainScan) {
  const int32_t rows_at_first = responder_->catalogue().rows();
  for (int round = 0; round < 120; ++round) {
    const RandomKey key = RandomKey(7).child(round);
    for (int change = 0; change < 6; ++change) {
      const RandomKey own = key.child(change);
      const bool is_new = own.below(2, 2) == 0;
      Product product = any_product(own);
      product.is_withdrawn = own.below(3, 4) == 0;
      post(is_new ? fmt::format("posted{}.{}", round, change)
                  : std::next(products_.begin(), own.below(4, products_.size()))->first,
           product);
    }

    const int shelf = static_cast<int>(key.below(0, 3));  // few, so that the tests come again
    const int limit = 5 + 30 * static_cast<int>(key.below(1, 3));
    const int cap = key.below(2, 2) == 0 ? 1 + static_cast<int>(key.below(3, 2)) : INT32_MAX;
    Request request{.user = user(round % log_.user_count()),
                    .top = 1 + static_cast<int>(key.below(4, 30)),
                    .include_seen = true,
                    .show = {"price"}};
    if (round % 4 != 0) request.where = fmt::format("shelf==s{} or price<{}", shelf, limit);
    if (cap != INT32_MAX) request.cap["shelf"] = cap;
    std::set<std::string> listed;
    for (const auto& [id, product] : products_) {
      const auto lot = key.child(9).below(std::hash<std::string>()(id), 10);
      if (lot == 0) request.exclude.push_back(id);
      if (lot != 0 && (round % 3 != 0 || lot < 4)) listed.insert(id);
    }
    if (round % 3 == 0) request.only.emplace(listed.begin(), listed.end());
    const auto passes = [&](const std::string& id, const Product& product) {
      return listed.contains(id) &&
             (request.where.empty() || product.shelf == shelf || product.price < limit);
    };

    const Answer answer = ask(Action::kRecommend, request);
    ASSERT_THAT(answer.scores, ::testing::Pointwise(::testing::FloatNear(rounding()),
                                                    scan(*request.user, request.top, cap, passes)))
        << "round " << round;
    std::map<int, int> of_shelves;
    for (size_t place = 0; place < answer.items.size(); ++place) {
      const Product& product = products_.at(answer.items[place]);
      EXPECT_TRUE(!product.is_withdrawn && passes(answer.items[place], product));
      EXPECT_LE(++of_shelves[product.shelf], cap);
      EXPECT_EQ(answer.columns.at("price")[place], Cell(1.0 * product.price));
    }
  }
  EXPECT_GT(responder_->catalogue().rows(), rows_at_first + 300) << "it has grown twice";
}

TEST_P(Shop, APostedItemHasTheVectorOfItsTwinInTheTable) {
  const std::string twin = fmt::format("new{}", log_.item_count());
  const auto after = [&](const std::string& item) {
    return ask(Action::kRecommend, {.history = {.items = {item}}, .exclude = {twin, "posted"}});
  };
  post("posted", {.shelf = products_[twin].shelf == 1 ? 2 : 1, .price = 1});
  const Answer before = after("posted");
  post("posted", products_[twin]);

  const Answer similar = ask(Action::kSimilar, {.top = 1, .item = twin});
  EXPECT_THAT(similar.scores, ElementsAre(::testing::FloatNear(1, rounding())));
  EXPECT_LT(test::max_difference(after("posted").scores, after(twin).scores), rounding());
  EXPECT_GT(test::max_difference(before.scores, after(twin).scores), rounding());
}

TEST_P(Shop, ManyPostedRowsAreAllKept) {
  std::vector<ItemChange> changes;
  changes.reserve(2500);
  for (int index = 0; index < 2500; ++index) {
    changes.push_back({fmt::format("p{}", index), fmt::format(R"({{"price":{}}})", 1000 + index)});
  }
  responder_->change_items(changes);
  changes = {{"p7", R"({"shelf":"rare"})"}};
  responder_->change_items(changes);
  const Answer answer =
      ask(Action::kRecommend,
          {.user = user(0), .where = "shelf==rare or price==3499", .show = {"price"}});
  EXPECT_THAT(answer.columns.at("price"), ::testing::UnorderedElementsAre(1007.0, 3499.0));
}

TEST_P(Shop, AnItemThatWasOnlyMetStaysOutOfTheSequence) {
  ASSERT_TRUE(responder_->catalogue().meet("met"));
  const Answer answer = ask(Action::kRecommend, {.history = {.items = {"met"}}, .top = 64});
  EXPECT_EQ(answer.items.size(), 64);
  EXPECT_THAT(answer.items, ::testing::Not(::testing::Contains("met")));
  EXPECT_THAT(answer.unknown_items, ::testing::IsEmpty());
  EXPECT_THROW(ask(Action::kSimilar, {.item = "met"}), Refusal);
}

TEST_P(Shop, AStrangerGetsThePopularItemsOnRequest) {
  std::map<std::string, int> events;
  for (const int32_t item : log_.items) ++events[std::string(log_.item_ids[item])];
  int most = 0;
  for (const auto& [id, count] : events)
    most = std::max(most, products_[id].price < 50 ? count : 0);

  const std::vector<Request> requests{{.user = "stranger", .where = "price<50", .or_popular = true},
                                      {.user = user(0), .or_popular = true},
                                      {.history = {.items = {"nothing"}}, .or_popular = true}};
  const std::vector<Answer> answers = responder_->answer(Action::kRecommend, requests);
  EXPECT_TRUE(answers[0].popular && !answers[1].popular && answers[2].popular);
  EXPECT_EQ(events[answers[0].items[0]], most);
  EXPECT_FLOAT_EQ(answers[0].scores[0], 1.0F * most / log_.event_count());
  EXPECT_EQ(answers[1].items, ask(Action::kRecommend, {.user = user(0)}).items);
  EXPECT_THROW(ask(Action::kRecommend, {.user = "stranger"}), Refusal);
}

TEST_P(Shop, RefusesCellsThatDoNotFit) {
  const auto refusal = [&](const char* cells) {
    const ItemChange change{"x", cells};
    return test::message_of<Refusal>([&] { responder_->check_items({&change, 1}); });
  };
  EXPECT_THAT(refusal(R"({"price":"low"})"), HasSubstr("\"low\" is no number"));
  EXPECT_THAT(refusal(R"({"prize":3})"), HasSubstr("columns are shelf, price"));
}

}  // namespace
}  // namespace hastu::infer
