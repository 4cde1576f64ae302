#include "model/events.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "data/log/id_key.h"

namespace hastu::model {
namespace {

// Absent if there are none.
template <class T>
Tensor copy_to(Arena& arena, std::span<const T> values) {
  if (values.empty()) return {};
  const Tensor copy = arena.zeros(sizeof(T) == 4 ? DType::kI32 : DType::kI64, {std::ssize(values)});
  upload_bytes(arena.device(), std::as_bytes(values), copy);
  return copy;
}

void check_count(const char* what, size_t count, size_t expected, const char* of) {
  if (count != expected)
    throw InputError(fmt::format("got {} {} for {} {}", count, what, expected, of));
}

std::vector<int64_t> context_keys_of(const data::Interactions& log) {
  const size_t contexts = log.contexts.size();
  std::vector<int64_t> by_user(log.user_count() * contexts);
  for (size_t context = 0; context < contexts; ++context) {
    const data::Feature& feature = log.contexts[context];
    check_count("contexts", feature.values.size(), log.user_count(), "users");
    const std::vector<int64_t> keys = data::keys_of(feature.ids);
    for (int32_t user = 0; user < log.user_count(); ++user) {
      by_user[user * contexts + context] = keys[feature.values[user]];
    }
  }
  return by_user;
}

}  // namespace

Events::Events(const Device& device, std::span<const int32_t> items, std::span<const int64_t> times)
    : arena_(device), items_(arena_.zeros(DType::kI32, {std::ssize(items)})) {
  if (!times.empty()) check_count("times", times.size(), items.size(), "events");
  for (const int32_t item : items) {
    least_item_ = std::min(least_item_, item);
    greatest_item_ = std::max(greatest_item_, item);
  }
  upload_bytes(device, std::as_bytes(items), items_);
  times_ = copy_to(arena_, times);
}

Events::Events(const Device& device, const data::Interactions& log)
    : Events(device, log.items, log.times) {
  check_catalogue(log.item_count());
  item_keys_ = copy_to<int64_t>(arena_, data::keys_of(log.item_ids));
  if (log.actions) {
    check_count("actions", log.actions->values.size(), log.items.size(), "events");
    actions_ = copy_to<int32_t>(arena_, log.actions->values);
    action_keys_ = copy_to<int64_t>(arena_, data::keys_of(log.actions->ids));
  }
  if (!log.labels.empty()) {
    check_count("labels", log.labels.size(), log.items.size(), "events");
    labels_ = copy_to<int32_t>(arena_, log.labels);
    for (const uint32_t label : log.labels) greatest_label_ = std::max(greatest_label_, label);
  }
  if (!log.contexts.empty() && log.user_count() > 0) {
    context_keys_ = copy_to<int64_t>(arena_, context_keys_of(log))
                        .reshape({log.user_count(), std::ssize(log.contexts)});
  }
}

BatchShape Events::shape_for(const ModelConfig& config, BatchShape shape) const {
  shape = with_any_keys(config, shape);
  shape.items = static_cast<int>(std::min<int64_t>(shape.items, item_keys_.elements()));
  shape.actions = static_cast<int>(std::min<int64_t>(shape.actions, action_keys_.elements()));
  return shape;
}

void Events::check_catalogue(int32_t items) const {
  if (least_item_ < 0 || greatest_item_ >= items) {
    throw InputError(fmt::format("item index {} is outside the model's catalogue of {} items",
                                 least_item_ < 0 ? least_item_ : greatest_item_, items));
  }
}

void Events::check_readable(const ModelConfig& config) const {
  if (config.reads_times() && !times_.present()) {
    throw InputError("the model reads times, but the events have none");
  }
  if (!config.features) return check_catalogue(config.items);
  if (!item_keys_.present()) throw InputError("a model with dynamic tables needs events with IDs");
  if (config.features->actions && !actions_.present()) {
    throw InputError("the model reads actions, but the events have none");
  }
  const int64_t contexts = context_keys_.present() ? context_keys_.size(1) : 0;
  if (config.context_tokens() > 0 && contexts != config.context_tokens()) {
    throw InputError(fmt::format("the model reads {} contexts, but the events have {}",
                                 config.context_tokens(), contexts));
  }
}

void Events::check_labels(const RankingHead& head) const {
  if (!labels_.present()) throw InputError("a ranking model needs events with labels to train on");
  const uint32_t bound = head.multi_class() ? head.widths.back() : 1U << 31;
  if (greatest_label_ >= bound) {
    throw InputError(fmt::format("the head takes labels from 0 to {}, got {}", bound - 1,
                                 static_cast<int32_t>(greatest_label_)));
  }
}

}  // namespace hastu::model
