#include "store/metrics.h"

namespace hastu::store {

std::optional<double> mean_of(const ByTask& values) {
  double sum = 0;
  int count = 0;
  for (const std::optional<double>& value : values) {
    sum += value.value_or(0);
    count += value ? 1 : 0;
  }
  return count == 0 ? std::nullopt : std::optional(sum / count);
}

std::optional<double> Metrics::value_of(const Metric& metric) const {
  if (empty()) return std::nullopt;
  if (metric.kind == Metric::Kind::kAuc) return mean_of(auc);
  if (metric.kind == Metric::Kind::kLogLoss) return mean_of(log_loss);
  if (metric.kind == Metric::Kind::kMrr) return mrr;
  const auto found = at.find(metric.cutoff);
  if (found == at.end()) return std::nullopt;
  return metric.kind == Metric::Kind::kNdcg ? found->second.ndcg : found->second.hit_rate;
}

}  // namespace hastu::store
