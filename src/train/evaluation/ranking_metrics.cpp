#include "train/evaluation/ranking_metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/log_sigmoid.h"
#include "infer/score/label_head.h"

namespace hastu::train {
namespace {

using infer::normalised;
using model::RankingHead;
using store::ByTask;

// A mean starts from this many events at the overall mean, so that a rare item's is not extreme.
constexpr double kPriorEvents = 5;
// A sum of means can leave (0, 1), where the log loss is infinite.
constexpr double kLeastProbability = 0.01;

size_t columns_of(const RankingHead& head) {
  return head.widths.back();
}

ByTask aucs_of(const RankingHead& head, std::span<const double> scores,
               std::span<const int32_t> labels) {
  const size_t columns = columns_of(head);
  ByTask aucs(columns);
#pragma omp parallel for schedule(dynamic)
  for (size_t column = 0; column < columns; ++column) {
    std::vector<double> positives, negatives;
    for (size_t row = 0; row < labels.size(); ++row) {
      (head.is_positive(labels[row], column) ? positives : negatives)
          .push_back(scores[row * columns + column]);
    }
    aucs[column] = exact_auc(std::move(positives), std::move(negatives));
  }
  return head.multi_class() ? ByTask{store::mean_of(aucs)} : aucs;
}

// `scores` are normalised().
ByTask log_losses_of(const RankingHead& head, std::span<const double> scores,
                     std::span<const int32_t> labels) {
  const size_t columns = columns_of(head);
  ByTask losses(head.tasks);
  for (size_t task = 0; task < losses.size(); ++task) {
    double sum = 0;
    for (size_t row = 0; row < labels.size(); ++row) {
      const std::span<const double> own = scores.subspan(row * columns, columns);
      if (!head.multi_class()) {
        sum -= log_sigmoid(head.is_positive(labels[row], task) ? own[task] : -own[task]);
      } else if (static_cast<size_t>(labels[row]) < columns) {
        sum -= own[labels[row]];
      } else {
        throw InputError(
            fmt::format("the log has the label {}, and the model's classes are 0 to {}",
                        labels[row], columns - 1));
      }
    }
    const double mean = sum / static_cast<double>(labels.size());
    if (std::isfinite(mean)) losses[task] = mean;
  }
  return losses;
}

struct Tally {
  int64_t events = 0;
  int64_t positives = 0;

  void add(bool positive) {
    ++events;
    positives += positive ? 1 : 0;
  }
  double mean(double prior) const {
    return (static_cast<double>(positives) + kPriorEvents * prior) /
           (static_cast<double>(events) + kPriorEvents);
  }
};

// Fills one column of `scores`.
void predict_by_means(const RankingHead& head, const data::Interactions& log, const Split& split,
                      size_t column, std::span<double> scores) {
  Tally all;
  std::vector<Tally> users(log.user_count()), items(log.item_count());
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const EventRange train = split.parts.users[user].train;
    for (int64_t event = train.begin; event < train.end; ++event) {
      if (log.labels[event] == model::kUnknown) continue;
      const bool positive = head.is_positive(log.labels[event], column);
      for (Tally* tally : {&all, &users[user], &items[log.items[event]]}) tally->add(positive);
    }
  }
  const double overall = all.mean(0.5);
  size_t row = 0;
  for (const model::Window& window : split.test.windows) {
    const EventRange events = ranked_by(window);
    for (int64_t event = events.begin; event < events.end; ++event) {
      scores[row++ * columns_of(head) + column] =
          users[window.sample].mean(overall) + items[log.items[event]].mean(overall) - overall;
    }
  }
}

}  // namespace

std::optional<double> exact_auc(std::vector<double> positives, std::vector<double> negatives) {
  if (positives.empty() || negatives.empty()) return std::nullopt;
  const double pairs =
      static_cast<double>(positives.size()) * static_cast<double>(negatives.size());
  for (std::vector<double>* scores : {&positives, &negatives}) {
    std::erase_if(*scores, [](double score) { return std::isnan(score); });
    std::ranges::sort(*scores);
  }
  uint64_t halves = 0;
  size_t below = 0, not_above = 0;  // counts of negatives
  for (const double score : positives) {
    while (below < negatives.size() && negatives[below] < score) ++below;
    while (not_above < negatives.size() && negatives[not_above] <= score) ++not_above;
    halves += below + not_above;
  }
  return static_cast<double>(halves) / 2 / pairs;
}

std::vector<int32_t> labels_of(const data::Interactions& log,
                               std::span<const model::Window> windows) {
  std::vector<int32_t> labels;
  for (const model::Window& window : windows) {
    const EventRange events = ranked_by(window);
    labels.insert(labels.end(), log.labels.begin() + events.begin, log.labels.begin() + events.end);
  }
  return labels;
}

store::Metrics metrics_of(const RankingHead& head, std::span<const float> logits,
                          std::span<const int32_t> labels) {
  const std::vector<double> scores = normalised(head, {logits.begin(), logits.end()});
  return {.auc = aucs_of(head, scores, labels), .log_loss = log_losses_of(head, scores, labels)};
}

store::Metrics mean_baseline(const RankingHead& head, const data::Interactions& log,
                             const Split& split) {
  const std::vector<int32_t> labels = labels_of(log, split.test.windows);
  std::vector<double> scores(labels.size() * columns_of(head));
  for (size_t column = 0; column < columns_of(head); ++column) {
    predict_by_means(head, log, split, column, scores);
  }
  ByTask aucs = aucs_of(head, scores, labels);
  for (double& score : scores) {
    const double probability = std::clamp(score, kLeastProbability, 1 - kLeastProbability);
    score = std::log(head.multi_class() ? probability : probability / (1 - probability));
  }
  return {.auc = std::move(aucs),
          .log_loss = log_losses_of(head, normalised(head, std::move(scores)), labels)};
}

}  // namespace hastu::train
