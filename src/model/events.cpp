#include "model/events.h"

#include <algorithm>
#include <vector>

#include "core/error.h"
#include "core/structs.h"
#include "core/text.h"
#include "data/baskets.h"
#include "model/vocabulary.h"

namespace hastu::model {
namespace {

void check_count(const std::string& what, size_t count, int64_t expected) {
  if (count == static_cast<size_t>(expected)) return;
  throw InputError("the model reads {}, and the events have {} of them, not {}", what, count,
                   expected);
}

// A user's last targets have none.
std::vector<ops::NextBasket> next_baskets_of(const data::Interactions& log, bool baskets,
                                             const data::Targets& targets) {
  std::vector<ops::NextBasket> next(log.items.size());
  for (int32_t user = 0; user < log.user_count(); ++user) {
    int64_t later_first = 0;
    int32_t later_size = 0;
    for (int64_t end = log.offsets[user + 1]; end > log.offsets[user];) {
      const int64_t begin = baskets ? data::basket_at(log, user, end - 1).begin : end - 1;
      for (int64_t event = begin; later_size > 0 && event < end; ++event) {
        next[event] = {static_cast<int32_t>(later_first - event), later_size};
      }
      if (const int64_t size = targets.count(begin, end); size > 0) {
        later_first = targets.counting_back(begin, end, size);
        later_size = static_cast<int32_t>(size);
      }
      end = begin;
    }
  }
  return next;
}

// The targets' mean is 1, so that weights leave the loss at its usual size.
std::vector<float> weights_of(const data::Targets& targets, int64_t events) {
  std::vector<float> weights(events);
  double sum = 0;
  for (int64_t event = 0; event < events; ++event) sum += weights[event] = targets.weight(event);
  if (sum == 0) return weights;
  const auto scale = static_cast<float>(static_cast<double>(targets.count(0, events)) / sum);
  for (float& weight : weights) weight *= scale;
  return weights;
}

}  // namespace

Events::Events(const Device& device, const ModelConfig& config, const data::Interactions& log)
    : arena_(device), count_(std::ssize(log.items)), users_(log.user_count()) {
  std::vector<ops::FeatureColumn> features;
  features.reserve(config.schema.features.size());
  for (const Feature& feature : config.schema.features) {
    features.push_back(copy_feature(feature, log));
  }
  items_ = features.front();
  columns_.features = copy_to_device<ops::FeatureColumn>(arena_, features);
  if (config.reads_times()) {
    check_count("times", log.times.size(), count_);
    columns_.times = copy_to_device<int64_t>(arena_, log.times);
  }
  const data::Targets targets(config.event_types, log);
  if (!config.ranking && (config.baskets || !config.event_types.targets.empty())) {
    columns_.next_baskets =
        copy_to_device<ops::NextBasket>(arena_, next_baskets_of(log, config.baskets, targets));
  }
  if (!config.event_types.empty()) {
    columns_.weights = copy_to_device<float>(arena_, weights_of(targets, count_));
  }
  if (config.ranking && !log.labels.empty()) {
    check_count("labels", log.labels.size(), count_);
    columns_.labels = copy_to_device<int32_t>(arena_, log.labels);
    for (const int32_t label : log.labels) {
      if (label != kUnknown) greatest_label_ = std::max<uint32_t>(greatest_label_, label);
    }
  }
}

ops::FeatureColumn Events::copy_feature(const Feature& feature, const data::Interactions& log) {
  const auto [ids, values] = column_of(log, feature);
  check_count(cite(feature.name), values.size(), feature.scope == Scope::kUser ? users_ : count_);
  int32_t least = 0;
  int32_t greatest = 0;
  for (const int32_t value : values) {
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  const int32_t known = std::min(feature.values, feature.is_dynamic() ? ids.size() : INT32_MAX);
  if (least < kUnknown || greatest >= known) {
    throw InputError("index {} is outside the model's {} values of {}",
                     least < kUnknown ? least : greatest, known, cite(feature.name));
  }
  has_unknown_values_ = has_unknown_values_ || least == kUnknown;
  return {.values = copy_to_device(arena_, values),
          .keys = feature.is_dynamic() ? copy_to_device<int64_t>(arena_, table_keys(ids)) + 1
                                       : nullptr};
}

void Events::check_trainable(const ModelConfig& config) const {
  if (has_unknown_values_) throw InputError("a model cannot be trained on IDs that it lacks");
  if (!config.ranking) return;
  if (columns_.labels == nullptr) {
    throw InputError("a ranking model needs events with labels to train on");
  }
  const uint32_t bound = config.ranking->multi_class() ? config.ranking->widths.back() : 1U << 31;
  if (greatest_label_ >= bound) {
    throw InputError("the head takes labels from 0 to {}, got {}", bound - 1,
                     static_cast<int32_t>(greatest_label_));
  }
}

}  // namespace hastu::model
