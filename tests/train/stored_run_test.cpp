// What meets a run after its training: new settings, other logs and the terminal.
#include <gmock/gmock.h>

#include "core/error.h"
#include "config/config.h"
#include "train/other_log.h"
#include "report/text.h"

namespace hastu::train {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(StoredRun, ASettingThatIsTurnedOnBringsItsDefault) {
  const Config first = configure({}, read_bindings("", {"TrainerArgs.num_epochs=1"}));
  const Config stored = configure({}, gin::parse(to_gin(first), "stored"));
  const auto with = [&](const std::vector<std::string>& overrides) {
    return configure(stored, read_bindings("", overrides));
  };
  EXPECT_TRUE(with({"TrainerArgs.early_stopping_patience=2"}).split.validation);
  EXPECT_EQ(with({"TrainerArgs.max_train_iters=5"}).last_step(1), 5);
  EXPECT_EQ(with({"TrainerArgs.max_train_iters=5", "TrainerArgs.num_epochs=2"}).last_step(1), 2);
  EXPECT_EQ(with({"TrainerArgs.max_train_iters=None"}).epochs, 1);
}

TEST(StoredRun, AnotherLogsTasksKeepTheirPlaces) {
  model::ModelConfig network = configure({}, read_bindings("", {"RankingArgs.num_tasks=2"})).model;
  network.ranking->widths = {2};
  data::Interactions own;
  own.times = {1};
  own.labels = {1};
  own.tasks = {"click", "like"};
  data::Interactions other = own;
  other.tasks = {"click", "liked"};
  EXPECT_NO_THROW(check_columns(network, own, other));
  other.tasks = {"like", "click"};
  EXPECT_THAT([&] { check_columns(network, own, other); },
              ThrowsMessage<InputError>(HasSubstr("this log's labels are like+click")));
}

TEST(StoredRun, IdsCannotDriveTheTerminal) {
  data::IdMap ids;
  ids.add("\x1b[2J");
  EXPECT_THAT(to_text("\a", model::Recommendation{.items = {0}, .scores = {1}}, ids),
              HasSubstr("?\n   1. ?[2J"));
  const Ranking ranking{.items = {"\x1b[2J"}, .columns = {"click"}, .scores = {1}};
  EXPECT_THAT(to_text("", ranking), HasSubstr("1. ?[2J"));
}

}  // namespace
}  // namespace hastu::train
