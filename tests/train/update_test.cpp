// Trends and updates, on synthetic logs.
#include "train/update/update.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "infer/responder.h"
#include "support/message_of.h"
#include "train/evaluation/timeline.h"
#include "train/stages.h"
#include "train/training_fixture.h"

namespace hastu::train {
namespace {

using Outcome = store::UpdateRecord::Outcome;

struct Click {
  std::string user, item;
  int64_t time;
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
    const Overrides brief{"TrainerArgs.recipe=auto", "NetworkArgs.hidden_size=16",
                          "NetworkArgs.num_layers=1", "TrainerArgs.num_epochs=2",
                          "TrainerArgs.train_batch_size=32"};
    train_in("run", new_run(config_with(brief + more), log_from(clicks), {}));
  }

  void append(const state::Change& change) { state_->append(std::vector{state::entry_of(change)}); }
  void post(const std::vector<Click>& clicks) {
    std::vector<state::Entry> entries;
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

TEST_F(Updating, GivesARankingModelTheLabelsOfItsActions) {
  train_in("run", ranking_run());
  const data::Interactions old = stored("run").read_log();
  const std::string action(old.actions->ids[old.actions->values[0]]);
  append(state::Post{"newcomer",
                     {{"fresh", "fresher"}, {INT32_MAX - 1, INT32_MAX}, {action, action}}});
  const store::UpdateRecord record = run_update();
  EXPECT_EQ(record.outcome, Outcome::kPublished);
  EXPECT_GT(record.quality.value(), 0);
  const data::Interactions log = stored("run").read_log();
  EXPECT_EQ(log.item_count(), old.item_count() + 2);
  EXPECT_EQ(log.labels.back(), old.labels[0]);
}

}  // namespace
}  // namespace hastu::train
