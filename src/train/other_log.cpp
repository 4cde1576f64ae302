#include "train/other_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "data/log/column_names.h"
#include "data/log/header.h"

namespace hastu::train {
namespace {

using model::kUnknown;

std::vector<int32_t> indices_in(const data::IdMap& catalogue, const data::Interactions& log) {
  std::vector<int32_t> indices(log.item_count());
  for (int32_t item = 0; item < log.item_count(); ++item) {
    indices[item] = catalogue.find(log.item_ids[item]).value_or(kUnknown);
  }
  return indices;
}

std::string joined_or_none(const std::vector<std::string>& names) {
  return names.empty() ? "none" : join(names, "+");
}

// `role` is as --columns has it.
void check_names(const model::Schema& schema, model::Scope scope, const char* role,
                 const std::vector<data::Feature>& other) {
  std::vector<std::string> read, given;
  for (const model::Feature& feature : schema.features) {
    if (feature.scope == scope) read.push_back(feature.name);
  }
  std::ranges::transform(other, std::back_inserter(given), &data::Feature::name);
  if (read.empty() || read == given) return;
  throw InputError("the model's {}s are {}, and this log's are {}; name their columns with {}",
                   role, joined_or_none(read), joined_or_none(given),
                   option("columns", fmt::format("{}=NAME+NAME", role)));
}

data::Feature without_values(const data::Feature& feature) {
  return {.name = feature.name, .ids = feature.ids};
}

}  // namespace

data::ReadOptions without_unread_columns(const store::StoredModel& stored) {
  const model::ModelConfig& model = stored.config.model;
  data::ReadOptions options = stored.state.read_options;
  options.first_reading = false;  // that holds only for the log that the run was trained on
  std::vector<std::string> none;
  if (!model.ranking) none.emplace_back("label=none");
  if (!model.needs_actions()) none.emplace_back("action=none");
  if (!model.schema.has(model::Scope::kDetail)) none.emplace_back("detail=none");
  if (!model.schema.has(model::Scope::kUser)) none.emplace_back("context=none");
  // Without a header, a column that is freed could be taken for times, which the model's log
  // never had.
  const bool by_number = std::ranges::any_of(
      data::ColumnRequest::parse(options.columns).feature_columns(),
      [](const std::string& name) { return data::column_number(name).has_value(); });
  if (by_number && !stored.vocabulary.has_times) none.emplace_back("time=none");
  options.columns = data::merge_columns(options.columns, join(none, ","));
  return options;
}

void check_columns(const model::ModelConfig& model, const model::Vocabulary& own,
                   const data::Interactions& other) {
  if (model.reads_times() && !other.has_times()) {
    throw InputError(
        "the model was trained with times, and this log has no times; name their column with {}",
        option("columns", "time=NAME"));
  }

  if (model.needs_actions() && !other.actions) {
    throw InputError(
        "the model was trained with actions, and this log has none; name their column with {}",
        option("columns", "action=NAME"));
  }
  check_names(model.schema, model::Scope::kDetail, "detail", other.details);
  check_names(model.schema, model::Scope::kUser, "context", other.contexts);
  if (!model.ranking) return;
  if (other.labels.empty() || other.tasks.size() != own.tasks.size()) {
    throw InputError(
        "the model predicts {}, and this log has {} columns of labels; name them with {}",
        join(own.tasks, "+"), other.tasks.size(), option("columns", "label=NAME"));
  }
  for (size_t task = 0; task < own.tasks.size(); ++task) {
    const std::string& name = other.tasks[task];
    if (name == own.tasks[task] || std::ranges::count(own.tasks, name) == 0) continue;
    throw InputError(
        "the model predicts {}, and this log's labels are {}; give them in the model's order with "
        "{}",
        join(own.tasks, "+"), join(other.tasks, "+"), option("columns", "label=NAME+NAME"));
  }
  const model::RankingHead& head = *model.ranking;
  const int64_t values = head.multi_class() ? head.widths.back() : int64_t{1} << head.tasks;
  const int32_t highest = std::ranges::max(other.labels);
  if (other.tasks.size() == 1 && highest >= values) {
    throw InputError(fmt::format("this log's labels go up to {}, and the model's from 0 to {}",
                                 highest, values - 1));
  }
}

UnknownItems count_unknown(const data::IdMap& catalogue, const data::Interactions& log) {
  const std::vector<int32_t> indices = indices_in(catalogue, log);
  return {.items = std::ranges::count(indices, kUnknown),
          .events = std::ranges::count_if(log.items,
                                          [&](int32_t item) { return indices[item] == kUnknown; })};
}

data::Interactions empty_like(const data::Interactions& from) {
  data::Interactions log{.item_ids = from.item_ids};
  if (from.actions) log.actions = without_values(*from.actions);
  std::ranges::transform(from.details, std::back_inserter(log.details), without_values);
  std::ranges::transform(from.contexts, std::back_inserter(log.contexts), without_values);
  return log;
}

void copy_event(const data::Interactions& from, int64_t event, data::Interactions& to) {
  to.items.push_back(from.items[event]);
  if (from.has_times()) to.times.push_back(from.times[event]);
  if (from.actions) to.actions->values.push_back(from.actions->values[event]);
  for (size_t detail = 0; detail < from.details.size(); ++detail) {
    to.details[detail].values.push_back(from.details[detail].values[event]);
  }
}

void end_user(const data::Interactions& from, int32_t user, std::string_view id,
              data::Interactions& to) {
  for (size_t context = 0; context < from.contexts.size(); ++context) {
    to.contexts[context].values.push_back(from.contexts[context].values[user]);
  }
  to.user_ids.add(id);
  to.offsets.push_back(std::ssize(to.items));
}

KnownPart restrict_to(const model::Vocabulary& vocabulary, const data::Interactions& log,
                      const Parts& parts) {
  const std::vector<int32_t> indices = indices_in(vocabulary.items(), log);
  KnownPart part{.log = empty_like(log),
                 .parts = {.validation_from = parts.validation_from,
                           .test_from = parts.test_from,
                           .learnt_events = parts.learnt_events}};
  data::Interactions& known = part.log;

  std::vector<int64_t> kept;  // of a user's events
  for (int32_t user = 0; user < log.user_count(); ++user) {
    kept.clear();
    for (int64_t event = log.offsets[user]; event < log.offsets[user + 1]; ++event) {
      if (indices[log.items[event]] == kUnknown) continue;
      kept.push_back(event);
      copy_event(log, event, known);
    }
    if (kept.empty()) continue;

    const auto moved = [&](EventRange range) {
      const auto place_of = [&](int64_t event) {
        return known.offsets.back() + (std::ranges::lower_bound(kept, event) - kept.begin());
      };
      return EventRange{place_of(range.begin), place_of(range.end)};
    };
    const data::UserParts& own = parts.users[user];
    part.parts.users.push_back({moved(own.train), moved(own.validation), moved(own.test)});
    if (log.has_times() && own.test.size() > 0) {
      std::set<std::pair<int64_t, int32_t>> unknown;  // times and items
      for (int64_t event = std::max(own.train.end, log.offsets[user]); event < own.test.end;
           ++event) {
        if (indices[log.items[event]] == kUnknown)
          unknown.emplace(log.times[event], log.items[event]);
      }
      const std::span<const int64_t> times = std::span(known.times).last(kept.size());
      for (const auto& [time, item] : unknown) {
        const auto same = std::ranges::equal_range(times, time);
        if (!same.empty())
          ++part.unknown_of_baskets[known.offsets.back() + (same.begin() - times.begin())];
      }
    }
    end_user(log, user, log.user_ids[user], known);
  }
  model::reindex(vocabulary, model::NewIds::kUnknown, known);
  return part;
}

}  // namespace hastu::train
