// The figures of one evaluation, of either kind of model.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "config/config.h"

namespace hastu::store {

using config::Metric;

struct AtCutoff {
  double hit_rate = 0;
  double ndcg = 0;
  double recall = 0;

  bool operator==(const AtCutoff&) const = default;
};

// A value a task, or nothing where it is undefined.
using ByTask = std::vector<std::optional<double>>;

std::optional<double> mean_of(const ByTask& values);  // of those that are defined

struct Metrics {
  std::map<int, AtCutoff> at;  // these two are retrieval's
  double mrr = 0;
  ByTask auc, log_loss;  // and these ranking's

  bool empty() const { return at.empty() && auc.empty(); }
  bool of_ranking() const { return !auc.empty(); }
  std::optional<double> value_of(const Metric& metric) const;  // ranking's are means over the tasks

  bool operator==(const Metrics&) const = default;
};

// A model's figures on the held-out parts of a split.
struct Measurement {
  Metrics test;  // empty while the test has to wait, or if there is none
  std::optional<Metrics> validation;

  bool operator==(const Measurement&) const = default;
};

}  // namespace hastu::store
