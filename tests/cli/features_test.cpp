// hastu train with tables of items and users, and with types of events, on synthetic logs.
#include <fmt/format.h>

#include <string>

#include "cli/command.h"
#include "core/random.h"

namespace hastu::test {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class Features : public Command {
 protected:
  static constexpr int kShelves = 6;

  void SetUp() override {}

  // Item i is on shelf i % kShelves. Each user keeps to one, and ends on an item of their own.
  void write_shop() const {
    std::string log = "user,item\n";
    std::string items = "item_id,shelf\n";
    for (int user = 0; user < 60; ++user) {
      for (int event = 0; event < 5; ++event) {
        log += fmt::format("u{},i{}\n", user,
                           user % kShelves + kShelves * ((user / kShelves + event * event) % 9));
      }
    }
    for (int item = 0; item < 60; ++item) items += fmt::format("i{},s{}\n", item, item % kShelves);
    folder_.write("log.csv", log);
    folder_.write("items.csv", items);
  }

  const std::string train_ =
      "train --device cpu --data log.csv --set NetworkArgs.hidden_size=16 "
      "--set NetworkArgs.num_layers=1 --set NetworkArgs.hidden_dropout=0 "
      "--set OptimizerArgs.learning_rate=0.01 --set NetworkArgs.counted_signals=False ";
};

TEST_F(Features, AreKeptWithTheRunAndCarriedOver) {
  write_shop();
  const std::string train = train_ + "--items items.csv --epochs 2 ";
  EXPECT_THAT(run(train + "--out run").err, HasSubstr("shelf (category"));
  EXPECT_EQ(json_of("eval run --device cpu")["test"],
            json::parse(read("run/metrics.json"))["test"]);
  output_of(train + "--out run --resume");
  folder_.write("other.csv", "item_id,shelf\ni0,s1\n");
  expect_failure("train --device cpu --out run --resume --items other.csv", 2, "is not the table");

  output_of("export run --out alone");
  const std::string ask = " --device cpu --history i1,i7";
  EXPECT_EQ(json_of("recommend alone" + ask), json_of("recommend run" + ask));

  output_of("train --device cpu --from run --data log.csv --out next --epochs 1");
  EXPECT_THAT(read("next/checkpoint.safetensors"), HasSubstr("item_attributes.weight"));
  output_of(train_ + "--out plain --epochs 1");
  output_of(
      "train --device cpu --from plain --data log.csv --items items.csv --out late --epochs 1");
  EXPECT_THAT(read("late/checkpoint.safetensors"), HasSubstr("item_attributes.weight"));
}

// The first event says nothing, and the second follows the user's town.
TEST_F(Features, OfUsersAreLearnt) {
  std::string log = "user,item\n";
  std::string users = "user_id,town\n";
  for (int user = 0; user < 90; ++user) {
    log += fmt::format("u{0},start\nu{0},i{1}\n", user, user % 3);
    users += fmt::format("u{},t{}\n", user, user % 3);
  }
  folder_.write("log.csv", log);
  folder_.write("users.csv", users + "newcomer0,t0\nnewcomer2,t2\n");
  output_of(train_ + "--users users.csv --out run --epochs 6");
  for (const char* town : {"0", "2"}) {
    const json answer = json_of(
        fmt::format("recommend run --device cpu --history start --contexts user=newcomer{}", town));
    EXPECT_EQ(answer["items"][0], fmt::format("i{}", town));
  }
}

// The second item follows the device of the first event.
TEST_F(Features, OfAnEventAreSummed) {
  std::string log = "user,item,event,device\n";
  for (int user = 0; user < 90; ++user) {
    log += fmt::format("u{0},start,view,d{1}\nu{0},i{1},buy,d0\n", user, user % 3);
  }
  folder_.write("log.csv", log);
  output_of(train_ + "--columns action=event,detail=device --out run --epochs 6");
  const std::string ask = "recommend run --device cpu --history start --actions ";
  EXPECT_EQ(json_of(ask + "'view|d1'")["items"][0], "i1");
  EXPECT_EQ(json_of(ask + "'view|d2'")["items"][0], "i2");
  EXPECT_EQ(json_of(ask + "view")["unknown_features"], json::array({"device"}));
  output_of("train --device cpu --from run --data log.csv --out next --epochs 1");
}

// After the first event, two users in three view one item, and the third buys another.
TEST_F(Features, AnEventsTypeWeighsItsPrediction) {
  std::string log = "user,item,event\n";
  for (int user = 0; user < 90; ++user) {
    log +=
        fmt::format("u{0},start,view\nu{0},{1}\n", user, user % 3 > 0 ? "seen,view" : "sold,buy");
  }
  folder_.write("log.csv", log);
  const std::string train = train_ + "--columns action=event --epochs 6 ";
  output_of(train + "--out even");
  output_of(train + "--out weighted --weights view=0.1");
  const std::string ask = " --device cpu --history start --actions view";
  EXPECT_EQ(json_of("recommend even" + ask)["items"][0], "seen");
  EXPECT_EQ(json_of("recommend weighted" + ask)["items"][0], "sold");
}

// The last six items are only in the table, one on each shelf.
TEST_F(Features, FindNewItems) {
  write_shop();
  output_of(train_ + "--items items.csv --out run --epochs 8");
  std::string later = read("log.csv");
  for (int user = 0; user < 60; ++user)
    later += fmt::format("u{},i{}\n", user, 54 + user % kShelves);
  folder_.write("later.csv", later);
  const json found = json_of("eval run --device cpu --data later.csv")["new_items"];
  EXPECT_EQ(found["items"], 6);
  EXPECT_EQ(found["predictions"], 60);
  EXPECT_EQ(found["among_new"]["ndcg@10"], 1);
  EXPECT_EQ(found["among_all"]["hr@10"], 1);
}

// Users view a run of neighbouring items, and at some point buy the twin of the latest. Purchases
// say nothing of each other.
TEST_F(Features, ATargetIsPredictedFromOtherEvents) {
  std::string log = "user,item,event\n";
  for (int user = 0; user < 100; ++user) {
    const RandomKey key = RandomKey(5).child(user);
    for (int visit = 0; visit < 4; ++visit) {
      uint32_t item = key.below(visit, 12);
      for (uint32_t views = 1 + key.child(visit).below(0, 7); views > 0; --views) {
        item = (item + 1) % 12;
        log += fmt::format("u{},v{},view\n", user, item);
      }
      log += fmt::format("u{},p{},buy\n", user, item);
    }
  }
  folder_.write("log.csv", log);
  const std::string train =
      train_ + "--columns action=event --epochs 6 --set TrainerArgs.refit=False ";
  // Both are tested on each user's last purchase, which is also their last event.
  const json typed = json_of(train + "--targets buy --out typed");
  const json untyped = json_of(train + "--out untyped");
  EXPECT_EQ(typed["protocol"]["events"], 100);
  const double usual = untyped["test"]["ndcg@10"];
  EXPECT_GT(typed["test"]["ndcg@10"], usual + 0.05);

  expect_failure(train + "--out wrong --targets bought", 2, "no event has the action");
  expect_failure(train + "--out wrong --weights view", 2, "ACTION=WEIGHT");
  expect_failure(train_ + "--out wrong --targets buy", 2, "action=NAME");
}

}  // namespace
}  // namespace hastu::test
