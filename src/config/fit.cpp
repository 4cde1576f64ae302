// The settings that depend on the log.
#include <fmt/format.h>

#include "config/keys.h"
#include "config/tables.h"
#include "core/error.h"
#include "core/text.h"
#include "data/datasets/named_sets.h"
#include "data/log/action_spelling.h"
#include "model/lexicon.h"

namespace hastu::config {
namespace {

constexpr int kSparePositions = 11;  // the paper has N = 211 for 200 inputs
constexpr int kNvidiaPositions = 8192;

void require_times(const model::Vocabulary& log, std::string_view key, std::string_view instead) {
  if (log.has_times) return;
  throw InputError("{} needs times, and the log has none; name their column with {}, or add {}",
                   key, option("columns", "time=NAME"),
                   option("set", fmt::format("{}={}", key, instead)));
}

// The paper's positions cover a sequence, and their count is attention's divisor. NVIDIA's are
// buckets, and it divides by the longest sequence.
void fit_positions(Config& config) {
  model::ModelConfig& network = config.model;
  const bool is_papers = config.given.preset == Preset::kPaper;
  const int tokens = network.layout().history_tokens(network.max_history);
  network.positions =
      config.positions.value_or(is_papers ? tokens + kSparePositions : kNvidiaPositions);
  if (is_papers && network.positions < tokens) {
    throw InputError(
        "NetworkArgs.num_position_buckets is {}, and must be at least the tokens of "
        "DatasetArgs.max_sequence_length events, which are {}",
        network.positions, tokens);
  }
  config.positions = network.positions;
  const int usual_divisor = is_papers ? network.positions : network.max_tokens();
  network.divisor = config.given.divisor > 0 ? config.given.divisor : usual_divisor;
}

void fit_times(Config& config, const model::Vocabulary& log) {
  using model::TimeBias;
  model::ModelConfig& network = config.model;
  if (config.split.kind == SplitKind::kByTime) require_times(log, "DatasetArgs.split", "by_ratio");
  if (network.time_encoding) require_times(log, "NetworkArgs.use_time_encoding", "False");
  network.time_bias =
      config.time_bias.value_or(log.has_times ? TimeBias::kOwnEvent : TimeBias::kNone);
  if (network.time_bias != TimeBias::kNone) require_times(log, "NetworkArgs.time_bias", "none");
  config.time_bias = network.time_bias;
  network.baskets = log.has_baskets;
}

// A feature for each column that the settings read.
void fit_schema(Config& config, const model::Vocabulary& log, const CarriedKeys& carried) {
  const Given& given = config.given;
  std::vector<model::Feature>& features = config.model.schema.features;
  features.clear();
  for (const model::Column& column : log.columns) {
    const std::optional<model::Combine> combine =
        column.scope == model::Scope::kItem    ? model::Combine::kToken
        : column.scope == model::Scope::kEvent ? given.actions
                                               : given.contexts;
    if (!combine || column.scope == model::Scope::kDetail) continue;
    features.push_back({column.name, column.scope, given.storage, *combine, column.ids.size()});
  }
  if (!config.has_dynamic_tables()) return;
  keys::fit_tables(config, carried);
  const model::Feature& item = features.front();
  if (config.model.ranking || !config.step.reads_catalogue() || item.table.keeps_all_keys()) return;
  throw InputError(
      "a softmax over the catalogue needs a row for each of its {} items; raise the capacity of "
      "the table {} and set its admission_threshold to 1, or use the sampled softmax with "
      "RetrievalArgs.negatives_from = \"batch\"",
      item.values, cite(item.table.name));
}

// Their embeddings are dense, even where the other features have dynamic tables.
void add_details_and_attributes(Config& config, const model::Vocabulary& log) {
  std::vector<model::Feature>& features = config.model.schema.features;
  int details = 0;
  for (const model::Column& column : log.columns) {
    if (column.scope == model::Scope::kDetail && config.given.actions) {
      features.insert(features.begin() + 2 + details++,  // after the item and the action
                      {column.name, column.scope, model::Storage::kDense, model::Combine::kSum,
                       column.ids.size()});
    }
    if (!column.attributes || column.attributes->lexicon.terms.size() == 0) continue;
    const bool of_items = column.scope == model::Scope::kItem;
    if (of_items && !config.given.item_features) continue;
    if (of_items && config.has_dynamic_tables()) {
      throw InputError("items' features need {}; to keep their table for filters alone, add {}",
                       option("set", "NetworkArgs.embeddings=dense"),
                       option("set", "NetworkArgs.item_features=False"));
    }
    for (model::Feature& feature : features) {
      if (feature.scope != column.scope || feature.name != column.name) continue;
      feature.storage = model::Storage::kDense;
      feature.attributes = column.attributes;
    }
  }
}

void check_event_types(const Config& config, const model::Vocabulary& log) {
  const data::EventTypes& types = config.model.event_types;
  if (types.empty()) return;
  if (config.model.ranking)
    throw InputError(
        "targets and weights of actions are for retrieval; a ranking model predicts labels");
  const auto actions = std::ranges::find(log.columns, model::Scope::kEvent, &model::Column::scope);
  if (actions == log.columns.end()) {
    throw InputError("targets and weights go by the events' actions; name their column with {}",
                     option("columns", "action=NAME"));
  }
  const auto require = [&](const std::string& type) {
    if (data::find_action(actions->ids, type)) return;
    std::vector<std::string> known;
    for (int32_t index = 0; index < std::min(actions->ids.size(), 100); ++index)
      known.push_back(cite(actions->ids[index]));
    throw InputError("no event has the action {}; the log has {}", cite(type), list_of(known));
  };
  std::ranges::for_each(types.targets, require);
  for (const auto& [type, weight] : types.weights) require(type);
}

// Mixed negatives update a row only where it is held. The full softmax shards a large table.
void fit_sharding(Config& config) {
  constexpr int32_t kMostReplicatedItems = 1 << 16;
  config.model.shards_items =
      !config.model.ranking && (config.step.loss == model::Loss::kFullSoftmax
                                    ? config.model.schema.item().values > kMostReplicatedItems
                                    : config.step.negatives_from == model::Negatives::kMixed);
}

void fit_history(Config& config) {
  if (!config.given.sequence_length || config.dataset.benchmark) return;
  model::ModelConfig& network = config.model;
  const int length = *config.given.sequence_length;
  network.max_history = length - network.schema.context_tokens() - network.ranking->max_candidates;
  if (network.max_history > 0) return;
  throw InputError(
      fmt::format("DatasetArgs.max_sequence_length is {}, which leaves no history after {} "
                  "contexts and {} candidates; DatasetArgs.max_history_seqlen counts neither",
                  length, network.schema.context_tokens(), network.ranking->max_candidates));
}

// The auto recipe may choose the layers, so this waits for the log.
void check_late_layers(const model::ModelConfig& network) {
  if (network.early_layers() > 0) return;
  throw InputError(
      "NetworkArgs.num_late_layers is {}, and must be less than NetworkArgs.num_layers, which is "
      "{}",
      network.long_history.late_layers, network.layers);
}

// A part of a named data set may lack its highest class.
int classes_of(const Config& config, const model::Vocabulary& log, int32_t highest_label) {
  int least = 0;
  if (!config.dataset.name.empty()) {
    const data::NamedSet& set = data::named_set(config.dataset.name);
    if (set.tasks == log.tasks) least = set.classes;
  }
  if (highest_label < keys::kMaxWidth) return std::max(highest_label + 1, least);
  throw InputError(
      "the labels go up to {}, and there can be {} classes; compare them with a number, as in {}",
      highest_label, keys::kMaxWidth, option("columns", "label=NAME>=4"));
}

void check_labels(const model::RankingHead& head, const model::Vocabulary& log,
                  int32_t highest_label) {
  const std::string tasks = list_of(log.tasks);
  if (log.tasks.size() > 1) {
    if (head.tasks > std::ssize(log.tasks)) {
      throw InputError(fmt::format("RankingArgs.num_tasks is {}, and the log has {} tasks: {}",
                                   head.tasks, log.tasks.size(), tasks));
    }
    if (!head.multi_class()) return;
    throw InputError(
        fmt::format("RankingArgs.prediction_head_arch ends in {}, and must end in the number of "
                    "tasks, which is {}; the log has {}",
                    head.widths.back(), head.tasks, tasks));
  }
  // A single column holds a class, or the bits of all tasks.
  if (head.multi_class() ? highest_label < head.widths.back() : highest_label >> head.tasks == 0) {
    return;
  }
  throw InputError(
      "the label {} goes up to {}, and a head of {} {} takes 0 to {}; for classes, end "
      "RankingArgs.prediction_head_arch in {} with num_tasks = 1, or compare the label with a "
      "number, as in {}",
      cite(tasks), highest_label, head.widths.back(),
      head.multi_class() ? "classes" : "yes-or-no tasks",
      head.multi_class() ? head.widths.back() - 1 : (int64_t{1} << head.tasks) - 1,
      int64_t{highest_label} + 1, option("columns", "label=NAME>=4"));
}

// What is settled here is stored, so that a newer log cannot change the shape of the head.
void fit_head(Config& config, const model::Vocabulary& log) {
  if (log.highest_label < 0) {
    throw InputError(
        "ranking needs labels, and the log has none; name their column with {}, or as in {}",
        option("columns", "label=NAME"), option("columns", "label=rating>=4"));
  }
  const int32_t highest_label = log.highest_label;
  model::RankingHead& head = config.given.head;
  if (head.tasks == 0) head.tasks = std::max(static_cast<int>(log.tasks.size()), 1);
  if (head.widths.empty()) {
    const bool single = head.tasks == 1 && log.tasks.size() <= 1;
    const int classes = single ? classes_of(config, log, highest_label) : 0;
    head.widths = {config.model.width, classes > 2 ? classes : head.tasks};
  }
  check_labels(head, log, highest_label);
  config.model.ranking->tasks = head.tasks;
  config.model.ranking->widths = head.widths;
}

}  // namespace

Config fit(Config config, const model::Vocabulary& vocabulary, const CarriedKeys& carried) {
  check_late_layers(config.model);
  fit_times(config, vocabulary);
  fit_schema(config, vocabulary, carried);
  add_details_and_attributes(config, vocabulary);
  check_event_types(config, vocabulary);
  if (config.model.ranking) {
    fit_history(config);
    fit_head(config, vocabulary);
  }
  fit_positions(config);
  fit_sharding(config);
  return config;
}

}  // namespace hastu::config
