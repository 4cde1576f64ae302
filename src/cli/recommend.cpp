// hastu recommend: the best next items for one user, for many, or for a new history.
#include <algorithm>
#include <iostream>
#include <utility>

#include "cli/commands.h"
#include "cli/id_list.h"
#include "cli/log_options.h"
#include "cli/search.h"
#include "core/text.h"
#include "train/other_log.h"

namespace hastu::cli {
namespace {

struct RecommendArguments {
  ModelOptions model;
  HistoryOptions query;
  SearchOptions search;
  bool all = false;
  std::optional<std::filesystem::path> users;
  LogPaths data;
  LogOptions log;
  std::optional<bool> include_seen;
  bool or_popular = false;

  bool is_for_many() const { return all || users; }
};

std::vector<std::string> ids_of(const data::IdMap& ids) {
  std::vector<std::string> all(ids.size());
  for (int32_t index = 0; index < ids.size(); ++index) all[index] = ids[index];
  return all;
}

// The users of --data, with their events of the items that the model has vectors for. `users` gets
// those who have none too.
data::Interactions read_other_log(const RecommendArguments& arguments, const OpenModel& model,
                                  std::vector<std::string>& users) {
  const store::StoredModel& stored = model.stored;
  data::ReadOptions options = train::without_unread_columns(stored);
  options.minimum = {};  // the minimum counts applied to training alone
  const data::Interactions log =
      read_and_describe(arguments.data, arguments.log.resolve(options)).interactions;
  train::check_columns(stored.config.model, stored.vocabulary, log);
  const data::Parts unsplit{.users = std::vector<data::UserParts>(log.user_count())};
  model::Vocabulary vocabulary = stored.vocabulary;
  if (model.items_with_vectors() > vocabulary.items().size()) {
    vocabulary.columns.front().ids = model.item_ids();
  }
  data::Interactions known = train::restrict_to(vocabulary, log, unsplit).log;
  users = ids_of(log.user_ids);
  if (known.user_count() == 0) {
    throw InputError("the model knows none of the items in " + data::name_of_log(arguments.data));
  }
  if (known.event_count() < log.event_count()) {
    std::cerr << log.event_count() - known.event_count()
              << " events of unknown items are left out, "
              << "and " << log.user_count() - known.user_count() << " users who have no others\n";
  }
  return known;
}

std::vector<std::string> read_users(const RecommendArguments& arguments, const data::IdMap& known) {
  const auto is_known = [&](std::string_view user) { return known.find(user).has_value(); };
  std::vector<std::string> users = read_id_file(*arguments.users, data::Role::kUser, is_known);
  const auto unknown = std::ranges::find_if_not(users, is_known);
  if (unknown == users.end() || arguments.or_popular) return users;
  throw InputError(
      "the log lacks {} of the {} users of {}, such as {}; {} gives those the most popular items",
      std::ssize(users) - std::ranges::count_if(users, is_known), users.size(), option("users"),
      cite(*unknown), switch_on("or_popular"));
}

// The users to answer for. With --data, their events are read into `model`.
std::vector<std::string> find_users(const RecommendArguments& arguments, OpenModel& model) {
  std::vector<std::string> users;
  if (!arguments.data.empty()) {
    model.log = read_other_log(arguments, model, users);
  } else if (model.stored.is_exported()) {
    throw InputError("{} is an exported model, which has no users; give their log with {}",
                     arguments.model.folder(), option("data"));
  }
  if (arguments.users) return read_users(arguments, model.log.user_ids);
  return arguments.or_popular && !users.empty() ? users : ids_of(model.log.user_ids);
}

void run_recommend(const RecommendArguments& arguments) {
  if (!arguments.query.names_a_history() && !arguments.is_for_many()) {
    throw InputError("give one of --user, --history, --users and --all");
  }
  if (!arguments.data.empty() && !arguments.is_for_many()) {
    throw InputError("--data requires --all or --users");
  }
  OpenModel model = arguments.model.open([&](const store::StoredModel& stored) {
    if (!arguments.data.empty()) return data::Interactions();
    const bool needs_all = arguments.is_for_many() || arguments.or_popular;
    return needs_all ? read_unerased_histories(stored) : arguments.query.read_log(stored);
  });
  arguments.model.require_retrieval(model);
  const std::vector<std::string> users =
      arguments.is_for_many() ? find_users(arguments, model) : std::vector<std::string>();

  Request request = arguments.query.request_for(model);
  request.include_seen = arguments.include_seen.value_or(model.stored.config.model.offers_seen);
  request.or_popular = arguments.or_popular;
  request.show = arguments.model.shown();
  arguments.search.answer(infer::Action::kRecommend, arguments.model, std::move(model), request,
                          arguments.is_for_many() ? std::ssize(users) : 1,
                          [&](int64_t index, Request& each) {
                            if (arguments.is_for_many()) each.user = users[index];
                          });
}

}  // namespace

void add_recommend(CLI::App& app) {
  const auto arguments = std::make_shared<RecommendArguments>();
  CLI::App& command = *app.add_subcommand("recommend", "Recommend next items with a saved model");
  command.footer(
      "Examples:\n"
      "  hastu recommend runs/first --user 42 --top 5\n"
      "  hastu recommend runs/first --history 260,1196,1210 --json\n"
      "  hastu recommend runs/first --all --where \"shelf==toys and price<20\" --out top.csv");
  const auto [user, history] = arguments->query.add_to(command);
  CLI::Option* all =
      command.add_flag("--all", arguments->all, "Every user of the log")->excludes(user, history);
  command.add_option("--users", arguments->users, "Some users of the log, with an ID a line")
      ->type_name("FILE")
      ->excludes(user, history, all);
  CLI::Option* data = command
                          .add_option("--data", arguments->data,
                                      "Another log for --all or --users; may be repeated")
                          ->type_name("LOG")
                          ->allow_extra_args(false);
  command.add_flag("--or-popular", arguments->or_popular,
                   "Give the most popular items to a user of whom the model knows nothing");
  add_seen_flags(command, arguments->include_seen);
  arguments->log.add_to(command, data);
  command.get_option("--encoding")->remove_needs(data);  // it is that of --items too
  arguments->model.add_to(command);
  arguments->search.add_to(command);
  command.callback([arguments] { run_recommend(*arguments); });
}

}  // namespace hastu::cli
