#include "model/vocabulary.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "data/log/id_key.h"

namespace hastu::model {
namespace {

// Calls visit(scope, name, IDs, values) for each column of IDs that a log has.
template <class Log, class Visit>
void for_each_column(Log& log, const Visit& visit) {
  visit(Scope::kItem, std::string("item"), log.item_ids, log.items);
  if (log.actions) visit(Scope::kEvent, log.actions->name, log.actions->ids, log.actions->values);
  for (auto& detail : log.details) visit(Scope::kDetail, detail.name, detail.ids, detail.values);
  for (auto& context : log.contexts) visit(Scope::kUser, context.name, context.ids, context.values);
}

// A log has one column of items and one of actions, which another log may name differently.
bool is_same_column(Scope scope, const std::string& name, const auto& other) {
  return scope == other.scope &&
         (scope == Scope::kItem || scope == Scope::kEvent || name == other.name);
}

const Column* find_column(const Vocabulary& vocabulary, Scope scope, const std::string& name) {
  const auto found = std::ranges::find_if(
      vocabulary.columns, [&](const Column& each) { return is_same_column(scope, name, each); });
  return found == vocabulary.columns.end() ? nullptr : &*found;
}

int64_t median_gap(const data::Interactions& log, bool baskets) {
  std::vector<int64_t> gaps;
  gaps.reserve(log.times.size());
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const std::span<const int64_t> times = log.times_of(user);
    for (size_t event = 1; event < times.size(); ++event) {
      const int64_t gap = times[event] - times[event - 1];
      if (gap > 0 || !baskets) gaps.push_back(gap);
    }
  }
  if (gaps.empty()) return 0;
  const auto middle = gaps.begin() + std::ssize(gaps) / 2;
  std::ranges::nth_element(gaps, middle);
  return *middle;
}

}  // namespace

const data::IdMap& Vocabulary::ids_of(const Feature& feature) const {
  if (const Column* column = find_column(*this, feature.scope, feature.name)) return column->ids;
  throw InputError("the model reads {}, but its vocabulary has no such column", cite(feature.name));
}

const Attributes* Vocabulary::user_attributes() const {
  const Column* users = find_column(*this, Scope::kUser, kUserContext);
  return users != nullptr ? users->attributes.get() : nullptr;
}

Vocabulary vocabulary_of(const data::Interactions& log, bool baskets) {
  Vocabulary vocabulary{.tasks = log.tasks,
                        .highest_label = log.labels.empty() ? -1 : std::ranges::max(log.labels),
                        .has_times = log.has_times(),
                        .has_baskets = baskets,
                        .usual_gap = median_gap(log, baskets)};
  for_each_column(log, [&](Scope scope, const std::string& name, const auto& ids, const auto&) {
    vocabulary.columns.push_back({name, scope, ids});
  });
  return vocabulary;
}

void attach_attributes(Column& column, const Attributes* earlier,
                       const data::AttributeTable& newer) {
  if (earlier == nullptr && newer.empty()) return;
  Attributes attributes{.table = {.ids = column.ids}};
  if (earlier != nullptr)
    attributes = {data::merged(attributes.table, earlier->table), earlier->lexicon};
  if (!newer.empty()) {
    attributes.table = data::merged(attributes.table, newer);
    attributes.lexicon =
        extended(std::move(attributes.lexicon), attributes.table, column.ids.size());
  }
  column.attributes = std::make_shared<const Attributes>(std::move(attributes));
}

LogColumn column_of(const data::Interactions& log, const Feature& feature) {
  std::optional<LogColumn> found;
  for_each_column(log, [&](Scope scope, const auto& name, const auto& ids, const auto& values) {
    if (is_same_column(scope, name, feature)) found.emplace(LogColumn{ids, values});
  });
  if (found) return *found;
  throw InputError("the model reads {}, but the events have no such column", cite(feature.name));
}

void reindex(const Vocabulary& vocabulary, NewIds new_ids, data::Interactions& log) {
  for_each_column(log, [&](Scope scope, const auto& name, data::IdMap& ids, auto& values) {
    const Column* known = find_column(vocabulary, scope, name);
    if (known == nullptr) return;
    data::IdMap all = known->ids;
    std::vector<int32_t> indices(ids.size());
    for (int32_t index = 0; index < ids.size(); ++index) {
      indices[index] =
          new_ids == NewIds::kAdded ? all.add(ids[index]) : all.find(ids[index]).value_or(kUnknown);
    }
    for (int32_t& value : values) value = indices[value];
    ids = std::move(all);
  });
}

std::vector<int64_t> table_keys(const data::IdMap& ids) {
  std::vector<int64_t> keys = data::keys_of(ids);
  keys.insert(keys.begin(), data::key_of(data::kUnknownId));
  return keys;
}

}  // namespace hastu::model
