#include "bench/cross_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "bench/train_workload.h"
#include "core/error.h"
#include "data/datasets/synthetic.h"
#include "infer/pass/predictor.h"
#include "train/step/learner.h"

namespace hastu::bench {
namespace {

// In bf16 an H100 differs by up to 0.13 and 0.004, and a wrong kernel gives a difference near 1.
constexpr double kMostGradientDifference = 0.3;
constexpr double kMostAnswerDifference = 0.05;

// A step then moves each weight by its gradient.
constexpr std::string_view kOneStepOfSgd = R"(
TrainerArgs.recipe = "fixed"
TrainerArgs.train_batch_size = 4
OptimizerArgs.optimizer_str = "sgd"
OptimizerArgs.learning_rate = 1.0
OptimizerArgs.weight_decay = 0.0
)";

constexpr std::string_view kUnbiased = R"(
NetworkArgs.position_bias = False
NetworkArgs.time_bias = "none"
NetworkArgs.layer_variant = "nvidia"
NetworkArgs.hidden_size = 128
RetrievalArgs.loss = "full_softmax"
DatasetArgs.max_history_seqlen = 600
)";

Workload retrieval_trial(const std::string& settings) {
  const config::Config config =
      config::configure({}, gin::parse(fmt::format("{}{}", kOneStepOfSgd, settings), "a trial"));
  return log_workload(
      config,
      data::synthetic_log({.users = 8, .items = 500, .mean_length = config.model.max_history / 2}),
      1);
}

Workload ranking_trial() {
  const config::Config wide = workload_config(
      "zipf", {"NetworkArgs.num_layers=2", "NetworkArgs.hidden_size=128",
               "NetworkArgs.num_attention_heads=1", "RankingArgs.prediction_head_arch=[64, 8]",
               "events/FeatureArgs.max_sequence_length=200", "lengths/RandomDistribution.low=50"});
  return synthetic_workload(config::configure(wide, gin::parse(kOneStepOfSgd, "a trial")), 1);
}

std::map<std::string, Workload> trials() {
  const auto with_heads_of = [](int head_dim) {
    return retrieval_trial(fmt::format("{}NetworkArgs.kv_channels = {}", kUnbiased, head_dim));
  };
  return {{"the paper's model", retrieval_trial("")},
          {"retrieval with heads of 32", with_heads_of(32)},
          {"retrieval with heads of 64", with_heads_of(64)},
          {"retrieval with heads of 128", with_heads_of(128)},
          {"ranking with heads of 256 and dynamic tables", ranking_trial()}};
}

// The change of each weight matrix in one step.
std::map<std::string, std::vector<float>> step_of(model::Model& model, const Workload& work) {
  std::map<std::string, std::vector<float>> changes;
  for (const auto& [name, array] : model.export_weights()) {
    if (array.shape.size() > 1) changes[name] = array.collect();
  }
  const model::Events events(model.device(), model.config(), work.log);
  train::Learner learner(model, events, work.config.step, work.windows);
  learner.begin_epoch(0, work.windows);
  learner.queue_step();
  model.device().synchronize();
  const model::Arrays after = model.export_weights();
  for (auto& [name, values] : changes) {
    std::ranges::transform(values, after.at(name).collect(), values.begin(), std::minus<>());
  }
  return changes;
}

// For the first window's history: the best ten scores, and then those of some candidates.
std::vector<float> answers_of(const model::Model& model, const Workload& work) {
  const model::Window& window = work.windows.front();
  infer::Query query{.candidates = {0, 1, 2, 3, 4, 5, 6, 7}};
  infer::IndexedHistory& history = query.sequence.history;
  for (const model::Feature& feature : model.config().schema.features) {
    const std::span<const int32_t> all = model::column_of(work.log, feature).values;
    const auto own = feature.scope == model::Scope::kUser
                         ? all.subspan(window.sample, 1)
                         : all.subspan(window.first, window.length);
    history.values.emplace_back(own.begin(), own.end());
  }
  if (model.config().reads_times()) {
    history.times.assign(&work.log.times[window.first],
                         &work.log.times[window.first + window.length]);
  }
  std::vector<infer::Query> queries(2, query);
  queries.front().top = model.config().ranking ? 0 : 10;

  const infer::Limits limits{.top = 10};
  const size_t bytes = infer::history_bytes(model, limits.page_size, model.config().max_history);
  const signals::Signals none;
  const model::Vocabulary vocabulary = model::vocabulary_of(work.log);
  infer::Predictor predictor(model, none, vocabulary,
                             std::make_shared<const infer::PageMemory>(model.device(), bytes, 0),
                             limits);
  std::vector<float> values;
  for (const infer::Scores& scores : predictor.run(queries)) {
    values.insert(values.end(), scores.values.begin(), scores.values.end());
  }
  return values;
}

double checked_difference(const std::string& what, const std::vector<float>& values,
                          const std::vector<float>& cpus, double most) {
  double squared_error = values.size() == cpus.size() ? 0 : INFINITY;
  double squares = 0;
  for (size_t index = 0; index < std::min(values.size(), cpus.size()); ++index) {
    squared_error += std::pow(values[index] - cpus[index], 2);
    squares += std::pow(cpus[index], 2);
  }
  const double difference = std::sqrt(squared_error / squares);
  if (difference <= most) return difference;
  throw Error(fmt::format("{} differ from the CPU's by {:.0f}%", what, 100 * difference));
}

}  // namespace

CrossCheck check_against_cpu(const Device& device) {
  CrossCheck check;
  for (const auto& [name, work] : trials()) {
    model::Model on_cpu(Device::cpu(), work.config.model, model::Use::kTraining);
    model::Model on_device(device, work.config.model, model::Use::kTraining);
    on_device.import_weights(on_cpu.export_weights());
    const auto expected = step_of(on_cpu, work);
    for (const auto& [weight, change] : step_of(on_device, work)) {
      check.gradients =
          std::max(check.gradients,
                   checked_difference(fmt::format("in {}, the gradients of {}", name, weight),
                                      change, expected.at(weight), kMostGradientDifference));
    }
    on_device.import_weights(on_cpu.export_weights());
    on_device.import_tables(on_cpu.export_tables());
    check.answers = std::max(
        check.answers,
        checked_difference(fmt::format("in {}, the answers", name), answers_of(on_device, work),
                           answers_of(on_cpu, work), kMostAnswerDifference));
    ++check.models;
  }
  return check;
}

}  // namespace hastu::bench
