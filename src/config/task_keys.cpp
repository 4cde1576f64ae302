// RetrievalArgs and RankingArgs.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "config/keys.h"
#include "core/error.h"
#include "core/text.h"

namespace hastu::config::keys {
namespace {

constexpr size_t kMostHeadLayers = 16;
constexpr int kLabelBits = std::numeric_limits<int32_t>::digits;

Key negatives(std::string name, Config& config) {
  return {std::move(name),
          [&config] {
            return std::to_string(config.given.negatives_by_batch ? -1 : config.step.negatives);
          },
          [&config](const gin::Value& value) {
            config.step.negatives = static_cast<int>(integer_in(value, -1, 1 << 16));
            config.given.negatives_by_batch = config.step.negatives <= 0;
          }};
}

Key retrieval_metrics(std::string name, std::vector<Metric>& field) {
  return {std::move(name),
          [&field] {
            std::vector<std::string> names(field.size());
            std::ranges::transform(field, names.begin(), &Metric::name);
            return texts("", names).get();
          },
          [&field](const gin::Value& value) {
            field.clear();
            for (const gin::Value& each : list_in(value)) {
              const Metric metric = metric_in(each);
              if (metric.of_ranking()) throw InputError("cannot have ranking's " + metric.name());
              if (std::ranges::count(field, metric) == 0) field.push_back(metric);
            }
          }};
}

Key head_widths(std::string name, std::vector<int>& field) {
  return {std::move(name),
          [&field] { return field.empty() ? "None" : fmt::format("[{}]", fmt::join(field, ", ")); },
          [&field](const gin::Value& value) {
            field.clear();
            if (is_none(value)) return;
            const gin::Value::List list = list_in(value);
            if (list.empty() || list.size() > kMostHeadLayers) {
              throw InputError(fmt::format("must have 1 to {} widths", kMostHeadLayers));
            }
            field.resize(list.size());
            std::ranges::transform(list, field.begin(), [](const gin::Value& width) {
              return static_cast<int>(integer_in(width, 1, kMaxWidth));
            });
          }};
}

Key action_weights(std::string name, std::map<std::string, double>& field) {
  return {std::move(name),
          [&field] {
            gin::Value::Dict weights;
            for (const auto& [action, weight] : field) {
              weights.keys.push_back({action});
              weights.values.push_back({weight});
            }
            return gin::to_string({weights});
          },
          [&field](const gin::Value& value) {
            const auto* weights = value.as<gin::Value::Dict>();
            if (weights == nullptr)
              throw InputError(R"(must be a dictionary, such as {"view": 0.2})");
            field.clear();
            for (size_t index = 0; index < weights->keys.size(); ++index) {
              field[text_in(weights->keys[index])] =
                  real_in(weights->values[index], {1e-6, 1e6, "between 1e-6 and 1e6"});
            }
          }};
}

}  // namespace

Metric metric_in(const gin::Value& value) {
  using Kind = Metric::Kind;
  const std::string name = lower_case(text_in(value));
  if (name == "auc") return {Kind::kAuc};
  if (name == "log_loss") return {Kind::kLogLoss};
  if (name == "mrr") return {Kind::kMrr};
  if (name.starts_with("hr@") || name.starts_with("ndcg@")) {
    const int cutoff = parse_as<int>(after(name, "@")).value_or(0);
    if (cutoff > 0) return {name.starts_with("hr@") ? Kind::kHitRate : Kind::kNdcg, cutoff};
  }
  throw InputError(
      R"(must name a metric: "HR@k" or "NDCG@k" with k from 1, "MRR", "AUC" or "log_loss")");
}

Keys retrieval_keys(Config& config) {
  using model::Loss, model::Negatives;
  const std::string no_negatives =
      config.step.loss == Loss::kFullSoftmax ? "the full softmax draws none" : "";
  return all_unused_if(
      config.model.ranking.has_value(), "RankingArgs makes this a ranking model",
      {
          choice("RetrievalArgs.loss", config.step.loss,
                 {R"("sampled_softmax")", R"("full_softmax")"},
                 {Loss::kSampledSoftmax, Loss::kFullSoftmax}),
          negatives("RetrievalArgs.num_negatives", config).unused(no_negatives),
          choice("RetrievalArgs.negatives_from", config.step.negatives_from,
                 {R"("catalogue")", R"("batch")", R"("mixed")"},
                 {Negatives::kCatalogue, Negatives::kBatch, Negatives::kMixed})
              .unused(no_negatives),
          real("RetrievalArgs.temperature", config.model.temperature, kPositive),
          real("RetrievalArgs.l2_norm_eps", config.given.l2_norm_epsilon, kPositive)
              .changeable()
              .unused("it is the constant 1e-6, as in NVIDIA's code"),
          texts("RetrievalArgs.target_actions", config.model.event_types.targets),
          action_weights("RetrievalArgs.action_weights", config.model.event_types.weights),
          flag("RetrievalArgs.eval_remove_seen", config.given.removes_seen),
          retrieval_metrics("RetrievalArgs.eval_metrics", config.metrics),
      });
}

Keys ranking_keys(Config& config) {
  using model::Activation;
  model::RankingHead& head = config.given.head;
  const std::optional<model::RankingHead>& ranking = config.model.ranking;
  return all_unused_if(
      !ranking, "this is a retrieval model",
      {
          head_widths("RankingArgs.prediction_head_arch", head.widths),
          choice("RankingArgs.prediction_head_act_type", head.activation,
                 {R"("relu")", R"("gelu")"}, {Activation::kRelu, Activation::kGelu})
              .unused_if(head.widths.size() == 1, "the head has a single layer"),
          flag("RankingArgs.prediction_head_bias", head.bias),
          integer_or_off("RankingArgs.num_tasks", head.tasks, kLabelBits, "None"),
          flag("RankingArgs.loss_on_history", config.loss_on_history)
              .unused_if(ranking && ranking->max_candidates == 0,
                         "without candidates every event predicts its label"),
          only("RankingArgs.eval_metrics", R"(["AUC"])", "ranking has no other metric"),
      });
}

}  // namespace hastu::config::keys
