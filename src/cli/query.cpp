#include "cli/query.h"

#include <algorithm>
#include <future>
#include <iostream>

#include "cli/id_list.h"
#include "core/text.h"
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
    reason = "is not in the run's log, whose first user is " + cite(stored.read_user_ids()[0]);
  }
  throw InputError("user {} {}; give a new user's items with {}", cite(user), reason,
                   option("history"));
}

}  // namespace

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

infer::Responder OpenModel::load(infer::Limits limits) && {
  infer::Trained trained{
      .model = stored.load(device), .log = std::move(log), .origin = stored.origin()};
  trained.signals = stored.signals();
  trained.vocabulary = std::move(stored.vocabulary);
  return {std::move(trained), limits};
}

QueryOptions::Choices QueryOptions::add_to(CLI::App& command) {
  command.add_option("run", folder_, "The folder that `hastu train` or `hastu export` wrote")
      ->type_name("RUN")
      ->required();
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
  command.add_flag("--json", json_, "Print a line of JSON an answer");
  device_.add_to(command);
  return {user, history};
}

OpenModel QueryOptions::open() const {
  auto reading = std::async(std::launch::async, [this] {
    OpenModel model{.stored = store::StoredModel(folder_)};
    if (user_) model.log = model.stored.read_history(*user_);
    return model;
  });
  const Device device = device_.open();
  OpenModel model = reading.get();
  model.device = device;
  if (user_ && model.log.user_count() == 0) refuse_user(model.stored, *user_);
  if (model.stored.is_best()) std::cerr << "using " << model.stored.origin() << '\n';
  return model;
}

Request QueryOptions::request_for(const OpenModel& model) const {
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
  return {.user = user_, .history = history_for(model.stored), .query_time = query_time_};
}

History QueryOptions::history_for(const store::StoredModel& stored) const {
  const std::vector<model::Column>& columns = stored.vocabulary.columns;
  const auto actions = std::ranges::find(columns, model::Scope::kEvent, &model::Column::scope);
  const data::IdMap none;
  History history{
      .items = read_id_list("history", history_, stored.vocabulary.items()),
      .times = times_,
      .actions = read_id_list("actions", actions_, actions != columns.end() ? actions->ids : none)};
  for (const std::string& context : contexts_) {
    if (!contains(context, "=")) {
      throw InputError("{} takes COLUMN=VALUE, got {}", option("contexts"), cite(context));
    }
    history.contexts[std::string(before(context, "="))] = after(context, "=");
  }
  return history;
}

void QueryOptions::print(infer::Action action, const model::ModelConfig& config,
                         const Request& request, const Answer& answer) const {
  if (json_) {
    const bool ranks = action == infer::Action::kRank;
    std::cout << infer::answer_json(request.user, answer,
                                    ranks ? infer::EmptyList::kShown : infer::EmptyList::kLeftOut);
  } else {
    std::cout << infer::answer_text(request.user ? "user " + *request.user : "history", answer,
                                    config.ranking && config.ranking->multi_class());
  }
}

}  // namespace hastu::cli
