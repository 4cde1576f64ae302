#include "bench/train_workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "config/dataset.h"
#include "core/error.h"
#include "data/datasets/synthetic.h"
#include "train/advice.h"
#include "train/shuffle.h"
#include "train/split.h"

namespace hastu::bench {
namespace {

constexpr std::string_view kFixed =
#include "train_workload.inc"
    ;

constexpr std::string_view kZipfChanges = R"(
events/FeatureArgs.max_sequence_length = 4096
events/FeatureArgs.is_jagged = True
)";

// Sequences are cut once, so that every timed epoch has the same lengths.
Workload with_stochastic_length(Workload work) {
  if (const std::optional<double> alpha = work.config.stochastic_length) {
    train::cut_at_random(work.windows, work.config.model, *alpha, 0);
  }
  return work;
}

// Of one layer, whose mask hides `hidden` pairs of tokens that a causal one would not.
double layer_flops(const model::ModelConfig& config, double contexts, double history,
                   double candidates, double hidden) {
  const double width = config.width;
  const double inner = static_cast<double>(config.heads) * config.head_dim;
  const double tokens = contexts + history + candidates;
  const double pairs = tokens * (contexts + history) - history * history / 2 + candidates - hidden;
  const double attention = 3.5 * 4 * inner * pairs;
  const double gemms = 3 * 2 * tokens * width * (4 * inner + inner);
  const double gate_and_residual = tokens * (2 * inner + config.heads * width);
  return attention + gemms + gate_and_residual;
}

}  // namespace

config::Config workload_config(const std::string& name, const std::vector<std::string>& overrides) {
  if (name != "fixed" && name != "zipf") {
    std::error_code unreadable;
    if (!std::filesystem::exists(name, unreadable)) {
      throw InputError(fmt::format("'{}' is no file, and the workloads are fixed and zipf", name));
    }
    return config::configure({}, config::read_bindings(name, overrides));
  }
  std::vector<gin::Binding> bindings =
      gin::parse(fmt::format("{}{}", kFixed, name == "zipf" ? kZipfChanges : ""), name);
  std::ranges::move(config::read_bindings({}, overrides), std::back_inserter(bindings));
  return config::configure({}, bindings);
}

Workload synthetic_workload(config::Config config, int steps) {
  config.dataset.benchmark->batches = steps;
  config.split = {};  // a split by users would draw extra users to hold out
  Workload work{.log = config::benchmark_log(config)};
  work.config = config::fit(std::move(config), model::vocabulary_of(work.log));

  train::Parts parts{.users = std::vector<data::UserParts>(work.log.user_count())};
  for (int32_t user = 0; user < work.log.user_count(); ++user) {
    parts.users[user].train = {work.log.offsets[user], work.log.offsets[user + 1]};
  }
  work.windows = train::split_of(work.log, work.config, std::move(parts)).train;
  return with_stochastic_length(std::move(work));
}

Workload log_workload(const config::Config& config, data::Interactions log, int steps) {
  const config::Config chosen = config::configure(config, config::choices_for(config, log));
  Workload work{.config = config::fit(chosen, model::vocabulary_of(log)), .log = std::move(log)};
  const train::Split split = train::split_of(work.log, work.config);
  train::check_split(split, work.log, work.config);
  work.windows = train::shuffled(split.train, config.model.seed, 0);

  int& batch = work.config.step.batch_size;
  batch = static_cast<int>(std::min<int64_t>(batch, std::ssize(work.windows)));
  work.windows.resize(static_cast<size_t>(std::min(steps, work.steps())) * batch);
  return with_stochastic_length(std::move(work));
}

Workload catalogue_workload(const config::Config& config, int32_t items, int steps) {
  constexpr int64_t kLeastUsers = 20'000;  // so that the auto recipe takes it for a large log
  constexpr int64_t kMostUsers = 1 << 24;
  constexpr uint64_t kLargePrime = 2'654'435'761;  // its multiples permute the items
  const int64_t users =
      std::clamp(int64_t{steps} * config.step.batch_size, kLeastUsers, kMostUsers);
  data::Interactions log =
      data::synthetic_log({.users = static_cast<int32_t>(users), .items = items});
  for (int32_t& item : log.items) item = static_cast<int32_t>(item * kLargePrime % items);
  log.item_ids = {};
  log.item_ids.reserve(items);
  for (int32_t item = 0; item < items; ++item) log.item_ids.add(std::to_string(item));
  return log_workload(config, std::move(log), steps);
}

int tokens_in(const model::ModelConfig& config, const model::Window& window) {
  return config.schema.context_tokens() + window.length * config.schema.tokens_per_event() +
         window.candidates;
}

double training_flops(const model::ModelConfig& config, std::span<const model::Window> windows) {
  const model::LongHistory& spans = config.long_history;
  const ops::SequenceLayout layout = config.layout();
  const double each = layout.tokens_per_event;
  double flops = 0;
  for (const model::Window& window : windows) {
    const int far = spans.window > 0
                        ? std::max(window.length - spans.window - spans.prefix - spans.suffix, 0)
                        : 0;
    flops += config.early_layers() * layer_flops(config, layout.contexts, each * window.length,
                                                 window.candidates, each * far * each * far / 2);
    flops += spans.late_layers * layer_flops(config, 0,
                                             each * std::min(window.length, layout.late_events),
                                             window.candidates, 0);
  }
  return flops;
}

}  // namespace hastu::bench
