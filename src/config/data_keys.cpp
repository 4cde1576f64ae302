// DatasetArgs and BenchmarkDatasetArgs.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "config/keys.h"
#include "core/error.h"
#include "data/columns/date.h"
#include "data/datasets/named_sets.h"

namespace hastu::config::keys {
namespace {

std::vector<std::string> data_set_names() {
  std::vector<std::string> names(data::named_sets().size());
  std::ranges::transform(data::named_sets(), names.begin(), &data::NamedSet::name);
  names.emplace_back();
  return names;
}

bool counts_history_alone(const Config& config) {
  return config.model.ranking && !config.given.sequence_length;
}

// NVIDIA's older name for max_history_seqlen. In ranking it counts contexts and candidates too.
Key sequence_length(std::string name, Config& config) {
  return {.name = std::move(name),
          .get =
              [&config] {
                const bool counts_all = config.model.ranking && config.given.sequence_length;
                return std::to_string(counts_all ? *config.given.sequence_length
                                                 : config.model.max_history);
              },
          .set =
              [&config](const gin::Value& value) {
                config.model.max_history =
                    static_cast<int>(integer_in(value, 1, kMaxSequenceLength));
                config.given.sequence_length = config.model.max_history;
              },
          .printed_as = counts_history_alone(config) ? kHistoryLength : ""};
}

Key history_length(std::string name, Config& config) {
  Key key = integer(std::move(name), config.model.max_history, 1, kMaxSequenceLength);
  key.set = [&config, set_history = key.set](const gin::Value& value) {
    set_history(value);
    config.given.sequence_length.reset();
  };
  key.printed_as = counts_history_alone(config) ? "" : kSequenceLength;
  return key;
}

int64_t seconds_of_date(const std::string& text) {
  const std::optional<data::Date> date = data::parse_date(text);
  const std::optional<int64_t> time = date ? date->microseconds() : std::nullopt;
  if (!time || date->ambiguous) {
    throw InputError(R"(must be Unix seconds, or a date such as "2024-01-31")");
  }
  return *time / data::kMicro;
}

Key moment(std::string name, std::optional<int64_t>& field) {
  Key key = integer(std::move(name), field, -kMostInt64, kMostInt64);
  key.set = [&field, set_seconds = key.set](const gin::Value& value) {
    const auto* date = value.as<std::string>();
    set_seconds(date == nullptr ? value : gin::Value{seconds_of_date(*date)});
  };
  return key;
}

Key references(std::string name, std::vector<std::string>& field,
               const std::vector<std::string>& classes) {
  return {
      std::move(name),
      [&field] { return field.empty() ? "[]" : fmt::format("[@{}()]", fmt::join(field, "(), @")); },
      [&field, classes](const gin::Value& value) {
        const gin::Value::List list = list_in(value);
        field.resize(list.size());
        std::ranges::transform(list, field.begin(),
                               [&](const gin::Value& each) { return reference_in(each, classes); });
      }};
}

Keys split_keys(SplitConfig& split) {
  const bool by_time = split.kind == SplitKind::kByTime;
  const std::string no_fractions =
      split.kind == SplitKind::kLeaveLastOut ? R"(DatasetArgs.split is "leave_last_out")" : "";
  const std::string no_times = by_time ? "" : R"(DatasetArgs.split is not "by_time")";
  const std::string no_validation = split.validation ? "" : kNoValidation;
  return {
      choice(
          "DatasetArgs.split", split.kind,
          {R"("leave_last_out")", R"("by_time")", R"("by_ratio")", R"("by_users")"},
          {SplitKind::kLeaveLastOut, SplitKind::kByTime, SplitKind::kByRatio, SplitKind::kByUsers}),
      real("DatasetArgs.test_fraction", split.test_fraction, kShare)
          .unused(no_fractions)
          .unused_if(by_time && split.test_from, "test_from takes its place"),
      moment("DatasetArgs.test_from", split.test_from).unused(no_times),
      flag("DatasetArgs.validation", split.validation),
      real("DatasetArgs.validation_fraction", split.validation_fraction, kShare)
          .unused(no_validation)
          .unused(no_fractions)
          .unused_if(by_time && split.validation_from, "validation_from takes its place"),
      moment("DatasetArgs.validation_from", split.validation_from)
          .unused(no_validation)
          .unused(no_times),
  };
}

}  // namespace

Keys dataset_keys(Config& config) {
  DatasetConfig& dataset = config.dataset;
  const std::string synthetic = dataset.benchmark ? "BenchmarkDatasetArgs describes the data" : "";
  const bool retrieves = !config.model.ranking;
  Keys keys{
      word("DatasetArgs.dataset_name", dataset.name, data_set_names()),
      text("DatasetArgs.dataset_path", dataset.path).changeable().unused(synthetic),
      text("DatasetArgs.columns", dataset.columns).unused(synthetic),
      sequence_length(kSequenceLength, config).unused(synthetic),
      history_length(kHistoryLength, config).unused(synthetic),
      integer("DatasetArgs.max_num_candidates", config.given.head.max_candidates, 0,
              kMaxSequenceLength)
          .unused(synthetic)
          .unused_if(retrieves, "a retrieval model has no candidates"),
      flag("DatasetArgs.shuffle", config.shuffle),
      flag("DatasetArgs.train_on_older_events", config.train_on_older_events),
      real("DatasetArgs.stochastic_length_alpha", config.stochastic_length,
           {1, 2, "of at least 1 and below 2"}),
      flag("DatasetArgs.train_on_validation", config.train_on_validation)
          .unused_if(!config.has_stages(), kFixedRecipe)
          .unused_if(!config.split.validation, kNoValidation),
      flag("DatasetArgs.shuffle_labels", dataset.shuffle_labels)
          .unused_if(retrieves, "a retrieval model reads no labels"),
  };
  std::ranges::move(split_keys(config.split), std::back_inserter(keys));
  return keys;
}

Keys benchmark_keys(Config& config) {
  BenchmarkConfig& benchmark = config.given.benchmark;
  Keys keys{
      references("BenchmarkDatasetArgs.feature_args", benchmark.features, {"FeatureArgs"}),
      references("BenchmarkDatasetArgs.embedding_args", benchmark.tables,
                 {"EmbeddingArgs", "DynamicEmbeddingArgs"}),
      text("BenchmarkDatasetArgs.item_feature_name", benchmark.item),
      text("BenchmarkDatasetArgs.action_feature_name", benchmark.action),
      texts("BenchmarkDatasetArgs.contextual_feature_names", benchmark.contexts),
      integer("BenchmarkDatasetArgs.max_num_candidates", config.given.benchmark_candidates, 0,
              kMaxSequenceLength),
      integer("BenchmarkDatasetArgs.num_generated_batches", benchmark.batches, 1, 1 << 20),
  };
  return all_unused_if(!config.dataset.benchmark, kNamedDataSet, std::move(keys));
}

}  // namespace hastu::config::keys
