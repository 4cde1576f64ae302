#include "data/log/feature_values.h"

#include <algorithm>
#include <unordered_map>

#include "data/columns/transcoder.h"
#include "data/log/action_spelling.h"
#include "data/log/log_checks.h"

namespace hastu::data {
namespace {

using Source = ContextColumn::Source;

constexpr int32_t kMissing = -1;  // of a formula

// The IDs are numbered in order of use, so those of events that were left out are gone.
template <class Spell>
Feature categories(const std::string& name, std::vector<int32_t> values, Spell spell) {
  Feature feature{.name = name, .values = std::move(values)};
  std::unordered_map<int32_t, int32_t> indices;
  for (int32_t& value : feature.values) {
    const auto [entry, is_new] = indices.try_emplace(value);
    if (is_new) entry->second = feature.ids.add(spell(value));
    value = entry->second;
  }
  return feature;
}

int64_t count_varying(const Interactions& log, std::span<const int32_t> values) {
  int64_t count = 0;
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const auto own = values.subspan(log.offsets[user], log.length(user));
    count += std::ranges::count(own, own.front()) < std::ssize(own) ? 1 : 0;
  }
  return count;
}

}  // namespace

bool FeatureValues::read(Row row, const FeatureColumns& columns) {
  values_.clear();
  if (columns.label) {
    const std::optional<int32_t> label = columns.label.evaluate(row);
    if (!label) return false;
    values_.push_back(*label);
  }
  if (columns.action.is_plain()) {
    values_.push_back(actions_.add(row[columns.action.terms[0].index.value_or(0)]));
  } else if (columns.action) {
    values_.push_back(columns.action.evaluate(row).value_or(kMissing));
  }
  details_.resize(columns.details.size());
  for (size_t index = 0; index < details_.size(); ++index) {
    values_.push_back(details_[index].add(row[columns.details[index].index.value_or(0)]));
  }
  contexts_.resize(columns.contexts.size());
  for (size_t index = 0; index < contexts_.size(); ++index) {
    const ContextColumn& context = columns.contexts[index];
    if (context.source == Source::kRow) values_.push_back(contexts_[index].add(row[context.index]));
  }
  return true;
}

void FeatureValues::check_text(const std::string& log_name, Questions& questions) const {
  const auto check = [&](const IdMap& values) {
    for (int32_t index = 0; index < values.size(); ++index) {
      if (!is_utf8(values[index])) return ask_for_encoding(log_name, values[index], questions);
    }
  };
  check(actions_);
  std::ranges::for_each(details_, check);
  std::ranges::for_each(contexts_, check);
}

void FeatureValues::move_into(Log& log, Extras extras, const FeatureColumns& columns,
                              const UserTable& users) const {
  Interactions& events = log.interactions;
  auto next = extras.begin();
  if (columns.label) {
    events.labels = std::move(*next++);
    events.tasks.resize(columns.label.terms.size());
    std::ranges::transform(columns.label.terms, events.tasks.begin(), &Term::name);
  }
  if (!columns.action_name.empty()) {
    std::vector<int32_t> values = columns.action ? std::move(*next++) : std::vector(events.labels);
    events.actions = categories(columns.action_name, std::move(values), [&](int32_t value) {
      if (columns.action.is_plain()) return usual_spelling(actions_[value]);
      return value == kMissing ? std::string() : std::to_string(value);
    });
  }
  for (size_t index = 0; index < columns.details.size(); ++index) {
    events.details.push_back(
        categories(columns.details[index].column, std::move(*next++),
                   [&](int32_t value) { return usual_spelling(details_[index][value]); }));
  }

  for (size_t index = 0; index < columns.contexts.size(); ++index) {
    const ContextColumn& column = columns.contexts[index];
    const auto value_of = [&](int32_t user) {
      if (column.source == Source::kRow) return contexts_[index][(*next)[events.offsets[user]]];
      const std::string_view id = events.user_ids[user];
      return column.source == Source::kUserId ? id : users.value(id, column.index);
    };
    Feature& context = events.contexts.emplace_back(Feature{.name = column.name});
    context.values.resize(events.user_count());
    for (int32_t user = 0; user < events.user_count(); ++user) {
      context.values[user] = context.ids.add(value_of(user));
    }
    log.varying_users.push_back(column.source == Source::kRow ? count_varying(events, *next++) : 0);
  }
}

}  // namespace hastu::data
