#include "train/other_log.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "train/training_fixture.h"

namespace hastu::train {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(OtherLog, ItsTasksKeepTheirPlaces) {
  model::ModelConfig network = config_with({"RankingArgs.num_tasks=2"}).model;
  network.ranking->widths = {2};
  data::Interactions own;
  own.times = {1};
  own.labels = {1};
  own.tasks = {"click", "like"};
  data::Interactions other = own;
  other.tasks = {"click", "liked"};
  EXPECT_NO_THROW(check_columns(network, model::vocabulary_of(own), other));
  other.tasks = {"like", "click"};
  EXPECT_THAT([&] { check_columns(network, model::vocabulary_of(own), other); },
              ThrowsMessage<InputError>(HasSubstr("this log's labels are like+click")));
}

}  // namespace
}  // namespace hastu::train
