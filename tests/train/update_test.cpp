// Trends and updates, on synthetic logs.
#include "train/update/update.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/files.h"
#include "data/items/attribute_reader.h"
#include "infer/responder.h"
#include "support/message_of.h"
#include "train/evaluation/timeline.h"
#include "train/stages.h"
#include "train/training_fixture.h"
#include "train/update/posted_log.h"

namespace hastu::train {
namespace {

using Outcome = store::UpdateRecord::Outcome;

struct Click {
  std::string user, item;
  int64_t time;

  auto operator<=>(const Click&) const = default;
};

// A click every 10 seconds. The latest stories are read most, and a user mostly stays for a few
// clicks.
std::vector<Click> news(int first, int end) {
  std::vector<Click> clicks;
  for (int click = first; click < end; ++click) {
    const RandomKey key = RandomKey(7).child(click);
    clicks.push_back(
        {"u" + std::to_string(click / 10 + key.bits(0) % 12),
         std::to_string(click / 40 + 30 - std::min(key.bits(1) % 30, key.bits(2) % 30)),
         int64_t{10} * click});
  }
  return clicks;
}

// Each user walks round a ring of items, `stride` at a time.
std::vector<Click> walks(int first_user, int users, int stride) {
  std::vector<Click> clicks;
  for (int user = first_user; user < first_user + users; ++user) {
    for (int step = 0; step < 6; ++step) {
      clicks.push_back({"u" + std::to_string(user), std::to_string((user * 7 + step * stride) % 41),
                        int64_t{60} * user + step});
    }
  }
  return clicks;
}

data::Interactions log_from(const std::vector<Click>& clicks) {
  std::map<std::string, std::vector<Click>> by_user;
  for (const Click& click : clicks) by_user[click.user].push_back(click);
  data::Interactions log;
  for (const auto& [user, own] : by_user) {
    log.user_ids.add(user);
    for (const Click& click : own) {
      log.items.push_back(log.item_ids.add(click.item));
      log.times.push_back(click.time);
    }
    log.offsets.push_back(std::ssize(log.items));
  }
  return log;
}

TEST(Timeline, NoTrendSeesItsOwnTargetOrAnythingLater) {
  const data::Interactions log = log_from(news(0, 600));
  const Parts all = parts_in(Stage::kFinal, log, {}, {});
  const std::vector<Stamp> timeline = timeline_of(log, all, 600);
  const auto read = [&](int64_t changed_from) {
    data::Interactions other = log;
    for (int64_t event = 0; event < log.event_count(); ++event) {
      if (log.times[event] >= changed_from) other.items[event] = 0;
    }
    const auto target = std::ranges::find_if(timeline, [&](Stamp each) {
      return each.time >= 4000 && each.event > log.offsets[each.user];
    });
    const signals::Trending trending =
        read_trends({100, 0}, timeline, predictions_at(other, {}, {target, 1}, 1)).at(0);
    return std::tuple(target->time, trending.items, trending.blocks);
  };
  const auto unchanged = read(INT64_MAX);
  EXPECT_TRUE(read(std::get<0>(unchanged)) == unchanged);
  EXPECT_FALSE(read(std::get<0>(unchanged) - 10) == unchanged);
}

TEST(Timeline, StrayTimesDoNotEndIt) {
  std::vector<Click> clicks = news(0, 600);
  for (int user = 0; user < 20; ++user)
    clicks.push_back({"stray" + std::to_string(user), "0", INT32_MAX});
  const data::Interactions log = log_from(clicks);
  EXPECT_EQ(count_trends(log, parts_in(Stage::kFinal, log, {}, {}), span_of(log)).now(), 5990);
  EXPECT_LT(span_of(log), 100);
}

class Updating : public Training {
 protected:
  void train_on(const std::vector<Click>& clicks, const Overrides& more = {}) {
    train_on(log_from(clicks), more);
  }
  void train_on(data::Interactions log, const Overrides& more, const Tables& tables = {}) {
    const Overrides brief{"TrainerArgs.recipe=auto", "NetworkArgs.hidden_size=16",
                          "NetworkArgs.num_layers=1", "TrainerArgs.num_epochs=2",
                          "TrainerArgs.train_batch_size=32"};
    train_in("run", new_run(config_with(brief + more), std::move(log),
                            {.ties = data::Ties::kBasket}, tables));
  }

  void append(const state::Change& change) { state_->append(std::vector{state::entry_of(change)}); }
  void post(const std::vector<Click>& clicks) {
    std::vector<state::Entry> entries;
    entries.reserve(clicks.size());
    for (const Click& click : clicks)
      entries.push_back(state::entry_of(state::Post{click.user, {{click.item}, {click.time}}}));
    state_->append(entries);
  }
  int posts_left() {
    int count = 0;
    state_->read(0, [&](const state::Record& record) {
      count += std::holds_alternative<state::Post>(record.change) ? 1 : 0;
    });
    return count;
  }
  store::UpdateRecord run_update() { return update(Device::cpu(), scratch_ / "run", *state_); }

  std::unique_ptr<state::Store> state_ = state::open_store(scratch_ / "state");
};

TEST_F(Updating, ScoresTheOldModelAsItsServerAnswered) {
  const std::vector<Click> earlier = news(0, 1500), later = news(1500, 2100);
  train_on(earlier);
  const store::StoredModel model = stored("run");
  infer::Responder responder(
      {model.load(Device::cpu()), model.vocabulary, model.read_histories(), "", model.signals()},
      {.top = 10});
  std::map<std::string, History> histories;
  const auto add_click = [](const Click& click, History& to) {
    to.items.push_back(click.item);
    to.times.push_back(click.time);
  };
  for (const Click& click : earlier) add_click(click, histories[click.user]);

  std::map<std::string, infer::UserChanges> changes;
  double gains = 0, of_new_items = 0;
  int asked = 0;
  for (const Click& click : later) {
    if (!histories[click.user].items.empty()) {
      const Request request{.history = histories[click.user]};
      const std::vector<std::string> items =
          responder.answer(infer::Action::kRecommend, {&request, 1})[0].items;
      const auto place = static_cast<double>(std::ranges::find(items, click.item) - items.begin());
      const double gain = place < 10 ? 1 / std::log2(place + 2) : 0;
      gains += gain;
      of_new_items += model.vocabulary.items().find(click.item) ? 0 : gain;
      ++asked;
    }
    add_click(click, histories[click.user]);
    add_click(click, changes[click.user].added);
    responder.follow(click.user, &changes[click.user], {{click.item}, {click.time}});
  }
  EXPECT_GT(of_new_items, gains / 3);

  post(later);
  const store::UpdateRecord record = run_update();
  EXPECT_EQ(record.scored, asked);
  EXPECT_NEAR(record.quality.value(), gains / asked,
              0.003);  // the first request came before any post
  EXPECT_GT(gains / asked, 0.15);
}

TEST_F(Updating, AbsorbsEachEventOnceAndDropsErasedUsers) {
  train_on(news(0, 800));
  const int64_t erased = stored("run").read_history("u20").event_count();
  EXPECT_EQ(run_update().outcome, Outcome::kNothingNew);
  post(news(800, 1100));
  append(state::Erasure{state::key_of_user("u20"), INT32_MAX});
  const store::UpdateRecord record = run_update();
  ASSERT_EQ(record.outcome, Outcome::kPublished);
  EXPECT_EQ(record.events, 300);
  EXPECT_EQ(record.erased_events, erased);
  EXPECT_EQ(store::last_update(scratch_ / "run")->to_json(), record.to_json());
  EXPECT_EQ(posts_left(), 0);
  EXPECT_EQ(run_update().outcome, Outcome::kNothingNew);

  std::vector<Click> kept = news(0, 1100);
  std::erase_if(kept, [](const Click& click) { return click.user == "u20"; });
  const data::Interactions wanted = log_from(kept), log = stored("run").read_log();
  ASSERT_EQ(log.user_count(), wanted.user_count());
  for (int32_t user = 0; user < log.user_count(); ++user) {
    EXPECT_TRUE(std::ranges::equal(
        log.times_of(user), wanted.times_of(wanted.user_ids.find(log.user_ids[user]).value())));
  }
  EXPECT_TRUE(stored("run").signals().of_items->is_live());
  EXPECT_THAT(test::message_of([&] { load("run"); }), ::testing::HasSubstr("has been updated"));
}

TEST_F(Updating, LearnsWhatIsNewAndRefusesAWorseModel) {
  train_on(walks(0, 100, 1), {"NetworkArgs.counted_signals=False", "TrainerArgs.num_epochs=12",
                              "OptimizerArgs.learning_rate=0.02"});
  const std::string version = store::version_of_model(scratch_ / "run");
  post(walks(100, 300, 3));
  post(walks(400, 100, 1));
  const store::UpdateRecord refused = run_update();
  EXPECT_EQ(refused.outcome, Outcome::kRefused);
  EXPECT_EQ(store::version_of_model(scratch_ / "run"), version);
  EXPECT_EQ(posts_left(), 2400);

  append(state::Erasure{state::key_of_user("u1"), INT32_MAX});
  EXPECT_EQ(run_update().outcome, Outcome::kRefused);
  EXPECT_EQ(stored("run").read_log().event_count(), 99 * 6);
  EXPECT_EQ(posts_left(), 2400);

  post(walks(500, 100, 3));
  const store::UpdateRecord published = run_update();
  EXPECT_EQ(published.outcome, Outcome::kPublished);
  EXPECT_GT(published.newest_after.value(), published.newest_before.value() + 0.2);
  EXPECT_EQ(published.refused, 2);
  EXPECT_EQ(stored("run").read_log().event_count(), 599 * 6);
}

// Each is too small to be refused, and teaches a step that no user takes again.
TEST_F(Updating, ManyTinyUpdatesDoNotWearTheModelDown) {
  train_on(walks(0, 100, 1), {"NetworkArgs.counted_signals=False", "TrainerArgs.num_epochs=12",
                              "OptimizerArgs.learning_rate=0.02"});
  const auto quality_on = [&](const std::vector<Click>& clicks) {
    post(clicks);
    return run_update().quality.value();
  };
  const double before = quality_on(walks(100, 40, 1));
  for (int user = 140; user < 160; ++user) {
    const std::vector<Click> stray = walks(user, 1, user - 135);
    post({stray[0], stray[1]});
    ASSERT_EQ(run_update().outcome, Outcome::kPublished);
  }
  EXPECT_GT(before, 0.9);
  EXPECT_GT(quality_on(walks(160, 40, 1)), before - 0.03);
}

TEST_F(Updating, GivesARankingModelOnlyTheLabelsThatActionsStandFor) {
  train_in("run", ranking_run());
  const data::Interactions old = stored("run").read_log();
  const std::string action(old.actions->ids[old.actions->values[0]]);
  append(state::Post{"newcomer", {{"fresh", "fresher"}, {50'000, 50'001}, {action, action}}});
  const store::UpdateRecord record = run_update();
  EXPECT_EQ(record.outcome, Outcome::kPublished);
  EXPECT_GT(record.quality.value(), 0);
  EXPECT_EQ(stored("run").read_log().item_count(), old.item_count() + 2);
  EXPECT_EQ(stored("run").read_log().labels.back(), old.labels[0]);

  const std::vector<float> weights = stored("run").weights().begin()->second.collect();
  post({{"silent", "item1", 60'000}, {"silent", "item2", 60'001}});
  const store::UpdateRecord of_silent = run_update();
  EXPECT_EQ(of_silent.outcome, Outcome::kPublished);
  EXPECT_EQ(of_silent.scored, 0);
  EXPECT_EQ(stored("run").read_history("silent").labels, std::vector(2, model::kUnknown));
  EXPECT_EQ(stored("run").weights().begin()->second.collect(), weights);
}

TEST(PostedLog, HasNoLabelForAnActionThatComesWithSeveral) {
  data::Interactions log = labelled_log();
  std::ranges::fill(log.actions->values, 0);
  const state::Post post{"new", {{"item1"}, {1}, {std::string(log.actions->ids[0])}}};
  EXPECT_EQ(with_posts(std::move(log), {&post, 1}).log.labels.back(), model::kUnknown);
}

TEST_F(Updating, LearnsFromTablesAndTakesPostedRowsIntoThem) {
  std::string items = "item,shelf\n", users = "user,town\n";
  for (int item = 0; item < 41; ++item) items += fmt::format("{},s{}\n", item, item % 3);
  for (int user = 0; user < 120; ++user) users += fmt::format("u{},t{}\n", user, user % 2);
  data::Interactions log = log_from(walks(0, 100, 1));
  log.contexts = {{model::kUserContext, log.user_ids, std::vector<int32_t>(100)}};
  std::iota(log.contexts[0].values.begin(), log.contexts[0].values.end(), 0);
  train_on(std::move(log), {},
           {data::read_attributes(scratch_.write("items.csv", items)),
            data::read_attributes(scratch_.write("users.csv", users))});

  append(state::ItemChange{"bought", R"({"shelf": "s1"})"});
  append(state::ItemChange{"unsold", R"({"shelf": "s2"})"});
  post({{"u1", "bought", 9000}, {"u110", "3", 9001}, {"u110", "bought", 9002}, {"x", "3", 9003}});
  ASSERT_EQ(run_update().outcome, Outcome::kPublished);

  const store::StoredModel model = stored("run");
  const auto cell = [](const model::Attributes* attributes, const char* id) {
    const data::Attribute& column = attributes->table.columns.at(0);
    const auto entries = column.of_row(column.entries, attributes->table.ids.find(id).value());
    return entries.empty() ? std::string_view() : column.values[entries[0]];
  };
  EXPECT_EQ(model.vocabulary.items().size(), 42);
  EXPECT_EQ(model.vocabulary.item_attributes()->table.ids.find("bought"), 41);
  EXPECT_EQ(cell(model.vocabulary.item_attributes(), "bought"), "s1");
  EXPECT_EQ(cell(model.vocabulary.item_attributes(), "unsold"), "s2");
  EXPECT_EQ(cell(model.vocabulary.user_attributes(), "u110"), "t0");
  EXPECT_EQ(cell(model.vocabulary.user_attributes(), "x"), "");
}

TEST_F(Updating, KeepsTypesAndDetailsAndScoresOnlyTheTargets) {
  data::Interactions log = log_from(walks(0, 100, 1));
  log.actions = data::Feature{.name = "type"};
  log.details = {{.name = "device"}};
  for (int64_t event = 0; event < log.event_count(); ++event) {
    log.actions->values.push_back(log.actions->ids.add(event % 2 == 0 ? "view" : "buy"));
    log.details[0].values.push_back(log.details[0].ids.add("desk"));
  }
  train_on(std::move(log), {"RetrievalArgs.target_actions=['buy']"});
  append(state::Post{
      "new",
      {{"1", "2", "3", "4"}, {7000, 7001, 7002, 7003}, {"view|phone", "view", "buy|desk", ""}}});
  const store::UpdateRecord record = run_update();
  ASSERT_EQ(record.outcome, Outcome::kPublished);
  EXPECT_EQ(record.scored, 1);

  const data::Interactions after = stored("run").read_log();
  std::vector<std::string> actions;
  for (int64_t event = after.event_count() - 4; event < after.event_count(); ++event) {
    actions.push_back(fmt::format("{}|{}", after.actions->ids[after.actions->values[event]],
                                  after.details[0].ids[after.details[0].values[event]]));
  }
  EXPECT_THAT(actions, ::testing::ElementsAre("view|phone", "view|", "buy|desk", "|"));
}

class UpdatingWith : public Updating, public ::testing::WithParamInterface<const char*> {};

INSTANTIATE_TEST_SUITE_P(, UpdatingWith,
                         ::testing::Values("RetrievalArgs.negatives_from='mixed'",
                                           "NetworkArgs.embeddings='dynamic'",
                                           "TrainerArgs.recipe=fixed"));

// Posts are late, early and in baskets, and some updates have nothing to predict.
TEST_P(UpdatingWith, TheLogIsWhatWasPostedLessWhatWasErased) {
  std::vector<Click> all = walks(0, 60, 1);
  all.push_back({"u0", "40", 5});  // a basket
  const bool mixes = std::string_view(GetParam()).ends_with("'mixed'");
  train_on(all, Overrides{GetParam()} + Overrides(mixes ? 1 : 0, "RetrievalArgs.num_negatives=16"));
  int32_t fresh = 100;  // no posted event is one that the log has
  for (const int count : {0, 1, 40, 0, 150}) {
    const RandomKey key = RandomKey(3).child(fresh++);
    std::vector<Click> clicks;
    clicks.reserve(count);
    for (int click = 0; click < count; ++click) {
      clicks.push_back({fmt::format("u{}", key.below(2 * click, 80)), std::to_string(fresh++),
                        int64_t{1000} * key.below(2 * click + 1, 6)});
    }
    post(clicks);
    all.insert(all.end(), clicks.begin(), clicks.end());
    const std::string erased = all[key.below(999, all.size())].user;
    append(state::Erasure{state::key_of_user(erased), INT32_MAX});
    std::erase_if(all, [&](const Click& click) { return click.user == erased; });
    ASSERT_EQ(run_update().outcome, Outcome::kPublished);

    const data::Interactions log = stored("run").read_log();
    std::vector<Click> logged;
    for (int32_t user = 0; user < log.user_count(); ++user) {
      EXPECT_TRUE(std::ranges::is_sorted(log.times_of(user)));
      for (int64_t event = log.offsets[user]; event < log.offsets[user + 1]; ++event) {
        logged.push_back({std::string(log.user_ids[user]),
                          std::string(log.item_ids[log.items[event]]), log.times[event]});
      }
    }
    std::ranges::sort(logged);
    std::ranges::sort(all);
    EXPECT_TRUE(logged == all) << count;
    EXPECT_EQ(posts_left(), 0);
  }
}

TEST(UpdateRecord, Version1Opens) {
  const store::UpdateRecord record =
      store::last_update(HASTU_SOURCE_DIR "/tests/stored/updates_1").value();
  EXPECT_EQ(record.outcome, Outcome::kPublished);
  EXPECT_EQ(record.published, 2);
  EXPECT_THAT(read_text(HASTU_SOURCE_DIR "/tests/stored/updates_1/updates.jsonl", 4096),
              ::testing::EndsWith(record.to_json() + '\n'));
}

}  // namespace
}  // namespace hastu::train
