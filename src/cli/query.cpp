#include "cli/query.h"

#include <algorithm>
#include <future>
#include <iostream>

#include "cli/caller.h"
#include "cli/id_list.h"
#include "core/text.h"
#include "data/log/id_key.h"
#include "infer/answer_text.h"

namespace hastu::cli {
namespace {

[[noreturn]] void refuse_user(const store::StoredModel& stored, const std::string& user) {
  std::string reason = "is unknown, since an exported model has no users";
  if (stored.state.read_options.minimum.filters() && !stored.is_exported()) {
    reason =
        "is not in the run's log, which leaves out users with too few events "
        "(--min-user-events, --min-item-events)";
  } else if (!stored.is_exported()) {
    const data::IdMap users = stored.read_user_ids();
    reason = "is not in the run's log";
    if (!stored.erasures().until(users[0])) reason += ", whose first user is " + cite(users[0]);
  }
  throw InputError("user {} {}; give a new user's items with {}", cite(user), reason,
                   option("history"));
}

}  // namespace

data::Interactions read_unerased_histories(const store::StoredModel& stored) {
  data::Interactions log = stored.read_histories();
  stored.erasures().remove_from(log);
  return log;
}

void tell_id_kinds(infer::Responder& responder) {
  if (!has_caller()) return;
  const data::IdMap& users = responder.trained().log.user_ids;
  const infer::Catalogue& items = responder.catalogue();
  bool of_users = true;
  bool of_items = true;
  for (int32_t user = 0; user < users.size(); ++user) of_users &= data::key_of(users[user]) >= 0;
  for (int32_t item = 0; item < items.size(); ++item) of_items &= data::key_of(items.id(item)) >= 0;
  tell_caller({{"whole_ids", {{"user", of_users}, {"item", of_items}}}});
}

void add_seen_flags(CLI::App& command, std::optional<bool>& include_seen) {
  CLI::Option* include = command.add_flag_callback(
      "--include-seen", [&] { include_seen = true; },
      "Rank a user's own items too (default: if the model's log has repeats)");
  command
      .add_flag_callback(
          "--exclude-seen", [&] { include_seen = false; }, "Leave them out")
      ->excludes(include);
}

void note_unknown(infer::Action action, const model::ModelConfig& config, const Request& request,
                  const Answer& answer) {
  for (const std::string& item : answer.unknown_items) {
    const bool in_history = std::ranges::count(request.history.items, item) > 0;
    const char* effect = config.ranking                   ? "has an embedding of zeros"
                         : in_history                     ? "is left out of the history"
                         : action == infer::Action::kRank ? "is ranked last"
                                                          : "needs no excluding";
    std::cerr << "item " << cite(item) << " is unknown to the model, and " << effect << '\n';
  }
  if (answer.unknown_features.empty()) return;
  std::cerr << "missing or unknown, and read as zeros: "
            << printable(list_of(answer.unknown_features)) << " (see --actions and --contexts)\n";
}

const data::IdMap& OpenModel::item_ids() const {
  const model::Attributes* attributes = stored.vocabulary.item_attributes();
  return attributes != nullptr ? attributes->table.ids : stored.vocabulary.items();
}

int32_t OpenModel::items_with_vectors() const {
  const bool reads_table = stored.config.model.schema.item().attributes != nullptr;
  return (reads_table ? item_ids() : stored.vocabulary.items()).size();
}

infer::Responder OpenModel::load(infer::Limits limits) && {
  return {infer::load_trained(std::move(stored), device, std::move(log)), limits};
}

void ModelOptions::add_to(CLI::App& command) {
  command.add_option("run", folder_, "The folder that `hastu train` or `hastu export` wrote")
      ->type_name("RUN")
      ->required();
  items_.add_to(command);
  command.add_option("--show", show_, "Columns of the items to add to an answer; may be repeated")
      ->type_name("COLUMN,...")
      ->allow_extra_args(false);
  command.add_flag("--json", json_, "Print a line of JSON an answer");
  device_.add_to(command);
}

std::vector<std::string> ModelOptions::shown() const {
  return read_id_list("show", show_, {});
}

OpenModel ModelOptions::open(const LogReader& read_log) const {
  auto reading = std::async(std::launch::async, [&] {
    OpenModel model{.stored = store::StoredModel(folder_)};
    if (read_log) model.log = read_log(model.stored);
    infer::take_newer_items(model.stored, items_.resolve());
    return model;
  });
  const Device device = device_.open();
  OpenModel model = reading.get();
  model.device = device;
  if (model.stored.is_best()) std::cerr << "using " << model.stored.origin() << '\n';
  return model;
}

void ModelOptions::require_retrieval(const OpenModel& model) const {
  if (!model.stored.config.model.ranking) return;
  throw InputError(
      "{} holds a ranking model, which scores the candidates that it is given; use `hastu rank`",
      folder_);
}

void ModelOptions::print(infer::Action action, const model::ModelConfig& config,
                         const Request& request, const Answer& answer) const {
  if (action == infer::Action::kSimilar) {
    std::cout << (json_ ? infer::similar_json(request.item, answer)
                        : infer::answer_text("like item " + request.item, answer, false));
  } else if (json_) {
    const bool ranks = action == infer::Action::kRank;
    std::cout << infer::answer_json(request.user, answer,
                                    ranks ? infer::EmptyList::kShown : infer::EmptyList::kLeftOut);
  } else {
    std::cout << infer::answer_text(request.user ? "user " + *request.user : "history", answer,
                                    config.ranking && config.ranking->multi_class());
  }
}

HistoryOptions::Choices HistoryOptions::add_to(CLI::App& command) {
  CLI::Option* user = command.add_option("--user", user_, "A user of the log")->type_name("ID");
  const auto add_list = [&](const char* name, auto& values, const char* type, const char* help) {
    return command.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
  };
  CLI::Option* history =
      add_list("--history", history_, "ID,ID,...", "Items, oldest first; may be repeated")
          ->excludes(user);
  add_list("--times", times_, "T,T,...", "The history's times, in Unix seconds")
      ->delimiter(',')
      ->needs(history);
  add_list("--actions", actions_, "A,A,...", "The history's actions, for a model that reads them")
      ->needs(history);
  add_list("--contexts", contexts_, "COLUMN=VALUE",
           "One of the history's contexts; may be repeated")
      ->needs(history);
  command.add_option("--query-time", query_time_,
                     "When the next event happens, in Unix seconds, for a model that reads it");
  return {user, history};
}

data::Interactions HistoryOptions::read_log(const store::StoredModel& stored) const {
  if (!user_) return {};
  data::Interactions log = stored.read_history(*user_);
  if (log.user_count() == 0) refuse_user(stored, *user_);
  stored.erasures().remove_from(log);
  if (log.user_count() == 0) throw InputError("user {} has been erased", cite(*user_));
  return log;
}

Request HistoryOptions::request_for(const OpenModel& model) const {
  const model::ModelConfig& config = model.stored.config.model;
  const int64_t gap = model.stored.vocabulary.usual_gap;
  if (config.time_bias == model::TimeBias::kNextEvent && !query_time_) {
    std::cerr << "without --query-time, the next event is taken to come " << gap
              << " s after the latest (the log's median gap)\n";
  }
  if (!history_.empty() && times_.empty() && config.reads_times()) {
    std::cerr << "without --times, the events are taken to be " << gap
              << " s apart (the log's median gap)\n";
  }
  return {.user = user_, .history = history_for(model), .query_time = query_time_};
}

History HistoryOptions::history_for(const OpenModel& model) const {
  const store::StoredModel& stored = model.stored;
  const std::vector<model::Column>& columns = stored.vocabulary.columns;
  const auto actions = std::ranges::find(columns, model::Scope::kEvent, &model::Column::scope);
  const data::IdMap none;
  History history{
      .items = read_id_list("history", history_, model.item_ids()),
      .times = times_,
      .actions = read_id_list("actions", actions_, actions != columns.end() ? actions->ids : none)};
  for (const std::string& context : contexts_) {
    if (!contains(context, "=")) {
      throw InputError("{} takes COLUMN=VALUE, got {}", option("contexts"), cite(context));
    }
    history.contexts[std::string(before(context, "="))] = after(context, "=");
  }
  const auto user = history.contexts.find(model::kUserContext);
  if (user != history.contexts.end() && stored.erasures().until(user->second)) {
    history.contexts.erase(user);
  }
  return history;
}

}  // namespace hastu::cli
