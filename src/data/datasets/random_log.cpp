#include "data/datasets/random_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "core/error.h"
#include "data/log/formula.h"

namespace hastu::data {
namespace {

enum Purpose { kLengths, kItems, kActions, kLabels, kFirstContext };

constexpr int64_t kFirstTime = 1'700'000'000;

Sampler sampler_for(const Distribution& distribution, std::string_view what) {
  try {
    return Sampler(distribution);
  } catch (const InputError& error) {
    throw InputError(fmt::format("synthetic {}: {}", what, error.what()));
  }
}

// IDs are added in batches, so that the cache misses of their look-ups overlap.
Feature draw(const RandomFeature& spec, int64_t count, RandomKey key) {
  constexpr int64_t kBatch = 64;
  const Sampler sample = sampler_for(spec.ids, "feature " + spec.name);
  Feature feature{.name = spec.name, .values = std::vector<int32_t>(count)};
  std::array<std::array<char, 20>, kBatch> digits{};
  std::array<std::string_view, kBatch> ids;
  for (int64_t first = 0; first < count; first += kBatch) {
    const int64_t size = std::min(kBatch, count - first);
    for (int64_t index = 0; index < size; ++index) {
      char* text = digits[index].data();
      const int64_t id = sample(key.child(first + index));
      ids[index] = {text, std::to_chars(text, text + digits[index].size(), id).ptr};
    }
    feature.ids.add_all(std::span(ids).first(size), std::span(feature.values).subspan(first));
  }
  return feature;
}

void check(const RandomLogSpec& spec) {
  if (spec.users < 1 || spec.min_length < 1 || spec.max_length < spec.min_length ||
      spec.max_length > INT32_MAX) {
    throw InputError(fmt::format("a synthetic log cannot have {} users with {} to {} events each",
                                 spec.users, spec.min_length, spec.max_length));
  }
  if (spec.tasks < 0 || spec.tasks > kMostTasks || spec.classes < 0 ||
      (spec.classes > 0 && spec.tasks != 1)) {
    throw InputError(fmt::format(
        "a synthetic log has up to {} binary tasks or one with classes, not {} with {} classes",
        kMostTasks, spec.tasks, spec.classes));
  }
}

void add_users(Interactions& log, const RandomLogSpec& spec, RandomKey key) {
  std::optional<Sampler> sample;
  if (spec.lengths) sample = sampler_for(*spec.lengths, "lengths");
  log.offsets.resize(spec.users + size_t{1});
  for (int32_t user = 0; user < spec.users; ++user) {
    const int64_t length = sample ? (*sample)(key.child(user)) : spec.max_length;
    log.user_ids.add(std::to_string(user));
    log.offsets[user + 1] =
        log.offsets[user] + std::clamp(length, spec.min_length, spec.max_length);
  }
}

void add_times(Interactions& log) {
  log.times.resize(log.event_count());
  for (int32_t user = 0; user < log.user_count(); ++user) {
    for (int64_t index = 0; index < log.length(user); ++index) {
      log.times[log.offsets[user] + index] = kFirstTime + 60 * index;
    }
  }
}

void add_labels(Interactions& log, const RandomLogSpec& spec, RandomKey key) {
  const uint32_t bound = spec.classes > 0 ? spec.classes : uint32_t{1} << spec.tasks;
  log.labels.resize(log.event_count());
  for (int64_t event = 0; event < log.event_count(); ++event) {
    log.labels[event] = static_cast<int32_t>(key.below(event, bound));
  }
  log.tasks.resize(spec.tasks);
  for (int task = 0; task < spec.tasks; ++task) log.tasks[task] = fmt::format("task{}", task);
}

}  // namespace

Interactions random_log(const RandomLogSpec& spec) {
  check(spec);
  const RandomKey key(spec.seed);
  Interactions log;
  add_users(log, spec, key.child(kLengths));
  add_times(log);

  Feature items = draw(spec.items, log.event_count(), key.child(kItems));
  log.item_ids = std::move(items.ids);
  log.items = std::move(items.values);
  if (spec.actions) log.actions = draw(*spec.actions, log.event_count(), key.child(kActions));
  log.contexts.resize(spec.contexts.size());
  for (size_t index = 0; index < spec.contexts.size(); ++index) {
    log.contexts[index] = draw(spec.contexts[index], spec.users, key.child(kFirstContext + index));
  }
  if (spec.tasks > 0) add_labels(log, spec, key.child(kLabels));
  return log;
}

}  // namespace hastu::data
