#include "config/config.h"

#include <gmock/gmock.h>

#include "config/instances.h"
#include "config/keys.h"
#include "config/sample_configs.h"
#include "core/error.h"
#include "core/files.h"
#include "support/fixtures.h"

namespace hastu::config {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const std::filesystem::path kSource = HASTU_SOURCE_DIR;

constexpr std::string_view kEverySyntax =
    "\xEF\xBB\xBF# a comment\r\n"
    "A.count = -1_000  # another\r\n"
    "item/A.rate=1e-3\n"
    "\n"
    "A.names = ('a#b', \"it's\",)\n"
    "A.tables = [\n  @item/B(),  # the first\n  @B(),\n]\n"
    "A.map = {\n  'k': [True, None],\n}";

TEST(Gin, ParsesEveryKindOfValue) {
  std::vector<std::string> lines;
  for (const gin::Binding& binding : gin::parse(kEverySyntax, "a.gin")) {
    lines.push_back(binding.origin + " " + binding.scope + "|" + binding.key + " " +
                    gin::to_string(binding.value));
  }
  EXPECT_THAT(lines, ::testing::ElementsAre("a.gin:2 |A.count -1000", "a.gin:3 item|A.rate 0.001",
                                            R"(a.gin:5 |A.names ["a#b", "it's"])",
                                            "a.gin:6 |A.tables [@item/B(), @B()]",
                                            R"(a.gin:10 |A.map {"k": [True, None]})"));
}

TEST(Gin, ReadsCarriageReturnsAndNamesUtf16) {
  EXPECT_EQ(config_of("# first\rNetworkArgs.num_layers = 7\r").model.layers, 7);
  EXPECT_THAT([] { config_of("\xFF\xFE#"); }, ThrowsMessage<InputError>(HasSubstr("UTF-16")));
}

TEST(Gin, ReadsStringsAndBracketsAsPythonDoes) {
  const auto value_of = [](const std::string& text) {
    return gin::parse("A.b = " + text, "a.gin").front().value;
  };
  const gin::Value text = value_of(R"('a\tb\n\x41\101\u00e9\U0001F600\d\\\'')");
  EXPECT_EQ(*text.as<std::string>(), "a\tb\nAA\u00e9\U0001F600\\d\\'");
  EXPECT_EQ(*value_of(gin::to_string(text)).as<std::string>(), *text.as<std::string>());
  EXPECT_THROW(value_of(R"('C:\Users')"), InputError);
  EXPECT_EQ(gin::to_string(value_of("[(4), (4,), (), ((4, 5))]")), "[4, [4], [], [4, 5]]");
}

TEST(Config, IncludesOtherFiles) {
  const test::ScratchFolder folder;
  folder.write("base.gin",
               "NetworkArgs.backbone = 'hstu'\nNetworkArgs.num_layers = 3\n"
               "NetworkArgs.hidden_size = 24\n");
  folder.write("top.gin", "include 'base.gin'  # first\nNetworkArgs.num_layers = 5\n");
  const Config config = configure({}, read_bindings(folder / "top.gin", {}));
  EXPECT_EQ(config.model.layers, 5);
  EXPECT_EQ(config.model.width, 24);
  folder.write("base.gin", "include 'top.gin'\n");
  EXPECT_THAT([&] { read_bindings(folder / "top.gin", {}); },
              ThrowsMessage<InputError>(HasSubstr("include itself")));
}

TEST(Config, NamesTheLineAndTheFault) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"NetworkArgs.num_layers 2", "expected Class.field = value"},
      {"NetworkArgs.num_layers =", "expected a value"},
      {"NetworkArgs.num_layers = 2 3", "end of the line"},
      {"NetworkArgs.time_bias = none", "quoted string"},
      {"NetworkArgs.time_bias = 'none", "no closing quote"},
      {"A.b = [1, 2", "opened on line 2"},
      {"A.b = " + std::string(10'000, '['), "nest more than"},
      {"A." + std::string(1'000'000, 'b') + " = 1", "longer than 256"},
      {"A.b = %MACRO", "macros"},
      {"include 'b.gin'", "'include' statements"},
      {"NetworkArgs.num_layres = 2", "did you mean NetworkArgs.num_layers?"},
      {"NetwrokArgs.hidden_size = 2", "did you mean NetworkArgs.hidden_size?"},
      {"TrainerArgs.learning_rate = 2", "did you mean OptimizerArgs.learning_rate?"},
      {"TrainerArgs.batch_size = 2", "did you mean TrainerArgs.train_batch_size?"},
      {"Foo.bar = 2", "unknown key Foo.bar; docs/configs.md"},
      {"item/EmbeddingArgs.table_nmae = 'a'", "did you mean EmbeddingArgs.table_name?"},
      {"item/DynamicEmbeddingArgs.evict_strategy = 'fifo'", R"(must be "lru" or "lfu")"},
      {"DynamicEmbeddingArgs.item_vocab_gpu_capacity_ratio = 1.5", "from 0 to 1"},
      {"DatasetArgs.dataset_name = 'ml-2m'", R"(must be "ml-1m" or)"},
      {"DatasetArgs.test_from = '01/02/2024'", "must be Unix seconds, or a date"},
      {"DatasetArgs.max_num_candidates = 5", "must be 0 for retrieval"},
      {"RetrievalArgs.eval_metrics = ['HR@0']", "with k from 1"},
      {"RankingArgs.eval_metrics = ['NDCG']", R"(must be ["AUC"])"},
      {"RankingArgs.prediction_head_arch = [8, 3]\nRankingArgs.num_tasks = 2", "must end in"},
      {"NetworkArgs.position_bias = True\nRankingArgs.num_tasks = 1", "must be False"},
      {"NetworkArgs.time_bias = 'next_event'\nRankingArgs.num_tasks = 1", "predicts no next event"},
      {"NetworkArgs.actions = 'sum'\nRankingArgs.num_tasks = 1", "predicts its own label"},
      {"NetworkArgs.actions = 'sum'\nRankingArgs.loss_on_history = False\n"
       "DatasetArgs.max_num_candidates = 0",
       "predicts its own label"},
      {"NetworkArgs.actions = 'mean'", R"(must be "token" or "sum" or "none")"},
      {"NetworkArgs.contexts = 'sum'", R"(must be "token" or "none")"},
      {"NetworkArgs.preset = 'meta'", R"(must be "paper" or "nvidia")"},
      {"RetrievalArgs.negatives_from = 'batch'",
       R"(must be "catalogue" or "mixed" with dense embeddings)"},
      {"TrainerArgs.early_stopping_metric = 'AUC'", "which retrieval does not have"},
      {"DatasetArgs.validation = False\nTrainerArgs.early_stopping_patience = 1", "needs"},
      {"DatasetArgs.test_fraction = 0.9\nDatasetArgs.split = 'by_ratio'\n"
       "DatasetArgs.validation = True",
       "leave nothing to train on"},
      {"TensorModelParallelArgs.tensor_model_parallel_size = 2", "must divide"},
      {"item/NetworkArgs.num_layers = 2", "no effect in the scope item/"},
      {"NetworkArgs.kernel_backend = 'triton'", R"(must be "cutlass")"},
      {"NetworkArgs.is_causal = False", "must be True"},
      {"NetworkArgs.num_layers = 0", "from 1 to 1024, got 0"},
      {"NetworkArgs.num_layers = 2.0", "must be an integer"},
      {"NetworkArgs.num_layers = 99999999999999999999", "must be an integer"},
      {"NetworkArgs.hidden_dropout = 0.9999999999", "below 1"},
      {"OptimizerArgs.learning_rate = '0.1'", "number"},
      {"OptimizerArgs.learning_rate = 1e99", "32-bit"},
      {"DatasetArgs.shuffle = 'True'", "True or False"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { config_of("# first\n" + each.first); },
                ThrowsMessage<InputError>(
                    ::testing::AllOf(::testing::StartsWith("a.gin:2: "), HasSubstr(each.second))));
  }
}

TEST(Config, OverridesComeLastAndNeedNoQuotes) {
  const Config config = configure(
      {}, read_bindings(kSource / "configs/ml-1m.gin",
                        {"NetworkArgs.time_bias=none", "NetworkArgs.kernel_backend=CutLass",
                         "NetworkArgs.hidden_dropout=0.5", "DatasetArgs.max_history_seqlen=7"}));
  EXPECT_EQ(config.time_bias, model::TimeBias::kNone);
  EXPECT_EQ(config.model.input_dropout, 0.5F);
  EXPECT_EQ(config.model.layer_dropout, 0.5F);
  EXPECT_EQ(config.model.max_history, 7);
}

TEST(Config, ABareOverrideMayHaveAnyPunctuation) {
  const Config config = configure(
      {}, read_bindings({}, {"DatasetArgs.columns=user=a b,label=c>=4",
                             "TrainerArgs.early_stopping_metric=HR@5", "TrainerArgs.seed=3 # three",
                             "RetrievalArgs.eval_metrics=[HR@1,MRR]"}));
  EXPECT_EQ(config.dataset.columns, "user=a b,label=c>=4");
  EXPECT_EQ(config.stopping_metric.name(), "HR@5");
  EXPECT_EQ(config.model.seed, 3U);
  EXPECT_EQ(config.metrics.size(), 2U);
}

TEST(Config, SetsTheSplitAndEarlyStopping) {
  const Config config = config_of(kOwnRanking);
  EXPECT_EQ(config.split.kind, SplitKind::kByTime);
  EXPECT_EQ(config.split.test_from, 2 * 86'400);
  EXPECT_EQ(config.split.validation_from, 5);
  EXPECT_EQ(config.patience, 2);
  EXPECT_TRUE(config.split.validation && config.dataset.shuffle_labels);
}

TEST(Config, ItsOwnTextGivesItBack) {
  const Config config =
      config_of("OptimizerArgs.learning_rate = 0.123456789\nTrainerArgs.seed = 9");
  const Config again = config_of(to_gin(config));
  EXPECT_EQ(again.step.learning_rate, config.step.learning_rate);
  EXPECT_EQ(to_gin(again), to_gin(config));
  EXPECT_NE(to_gin(again), to_gin({}));
}

TEST(Config, ASettingThatIsTurnedOnInAStoredRunBringsItsDefault) {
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

TEST(Config, ShippedFilesHaveThePapersSettings) {
  for (const auto& [file, layers, heads] :
       {std::tuple("ml-1m.gin", 2, 1), std::tuple("ml-1m-large.gin", 8, 2)}) {
    const Config config =
        fit_to_log(configure({}, read_bindings(kSource / "configs" / file, {})), log_with(1));
    EXPECT_EQ(config.epochs, 101);
    EXPECT_EQ(config.model.positions, 211);
    EXPECT_EQ(config.model.time_bias, model::TimeBias::kNextEvent);
    EXPECT_EQ(config.model.layers, layers);
    EXPECT_EQ(config.model.heads, heads);
    EXPECT_EQ(config.model.head_dim, 50 / heads);
  }
}

TEST(Config, ShippedFilesHaveNoSettingWithoutEffect) {
  for (const auto& file : std::filesystem::directory_iterator(kSource / "configs")) {
    EXPECT_TRUE(notes_on(configure({}, read_bindings(file, {}))).empty()) << file;
  }
}

TEST(Config, TheManualGivesEveryKeyAndItsDefault) {
  const std::string manual = read_text(kSource / "docs/configs.md", 1 << 20);
  Config config{.recipe = Recipe::kAuto};
  keys::Scope scope(config, "");
  for (const keys::Keys& table : {keys::keys_of(config), scope.keys()}) {
    for (const keys::Key& key : table) {
      const std::string prefix = key.name.starts_with("EmbeddingArgs") ? "| `Dynamic" : "| `";
      const std::string row = prefix + key.name + "` | `" + key.get() + "` |";
      EXPECT_TRUE(manual.find(row) != std::string::npos) << row;
    }
  }
}

}  // namespace
}  // namespace hastu::config
