#include "train/distributed.h"

#include <gtest/gtest.h>

#include "config/sample_configs.h"

namespace hastu::train {
namespace {

using config::config_of;
using config::kNamedRanking;

Config started_on(int ranks, const std::string& text) {
  return config::configure({}, for_new_run(gin::parse(text, "a.gin"), ranks));
}

TEST(Ranks, OnlyNvidiasConfigsGiveTheBatchOfOneRank) {
  EXPECT_EQ(started_on(4, "TrainerArgs.train_batch_size = 6").whole_batch(), 6);
  EXPECT_EQ(started_on(4, kNamedRanking + "\nTrainerArgs.batch_size_multiple = 1").whole_batch(),
            6);
  const Config nvidias = started_on(4, kNamedRanking);
  EXPECT_EQ(nvidias.whole_batch(), 24);
  EXPECT_EQ(nvidias.max_eval_windows(), 40);
  EXPECT_EQ(config_of(to_gin(nvidias)).whole_batch(), 24);  // so a resumed run keeps it
}

TEST(Ranks, AStoredSplitOfTheHeadsShrinksToSuitTheRanks) {
  const std::string split = "TensorModelParallelArgs.tensor_model_parallel_size = 4";
  const Config stored = config_of("NetworkArgs.num_attention_heads = 4\n" + split);
  const auto parts_on = [&](int ranks, const std::string& text) {
    return configure(stored, for_stored_run(gin::parse(text, "a.gin"), stored, ranks))
        .tensor_parallel_size;
  };
  EXPECT_EQ(parts_on(8, ""), 4);
  EXPECT_EQ(parts_on(6, ""), 2);
  EXPECT_EQ(parts_on(3, ""), 1);
  EXPECT_EQ(parts_on(3, split), 4);
}

}  // namespace
}  // namespace hastu::train
