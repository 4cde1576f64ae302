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

// Users view random items, and buy the twin of the one that they viewed on a phone.
TEST_F(Features, ATargetIsPredictedFromOtherEvents) {
  std::string log = "user,item,event,device\n";
  const RandomKey key(5);
  for (int user = 0; user < 150; ++user) {
    for (int visit = 0; visit < 4; ++visit) {
      const auto draw = [&](int view) { return key.child(user).below(visit * 3 + view, 10); };
      log += fmt::format("u{},v{},view,phone\n", user, draw(0));
      log += fmt::format("u{},v{},view,desk\n", user, draw(1));
      log += fmt::format("u{},p{},buy,desk\n", user, draw(0));
    }
  }
  folder_.write("log.csv", log);
  const std::string train = train_ + "--columns action=event,detail=device --epochs 12 ";
  const json metrics = json_of(train + "--targets buy --out typed --set TrainerArgs.refit=False");
  EXPECT_EQ(metrics["protocol"]["events"], 150);
  const std::string ask = " --device cpu --history v3 --actions 'view|phone'";
  EXPECT_EQ(json_of("recommend typed" + ask)["items"][0], "p3");
  // An untyped model expects the second view.
  output_of(train + "--out untyped --set TrainerArgs.refit=False");
  EXPECT_THAT(json_of("recommend untyped" + ask)["items"][0], ::testing::StartsWith("v"));

  expect_failure(train + "--out wrong --targets bought", 2, "no event has the action");
  expect_failure(train + "--out wrong --weights view", 2, "ACTION=WEIGHT");
  expect_failure(train_ + "--out wrong --targets buy", 2, "action=NAME");
}

}  // namespace
}  // namespace hastu::test
