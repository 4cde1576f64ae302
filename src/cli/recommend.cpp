// hastu recommend: the best next items for one user, for every user, or for a new history.
#include <algorithm>
#include <iostream>
#include <limits>

#include "cli/commands.h"
#include "cli/device_options.h"
#include "cli/log_options.h"
#include "train/json.h"
#include "train/other_log.h"
#include "train/progress_bar.h"
#include "train/recommender.h"
#include "train/run_folder.h"
#include "train/text.h"

namespace hastu::cli {
namespace {

constexpr int kItemsPerChunk = 1 << 18;  // --all holds this many recommended items at a time
constexpr double kSecondsBetweenNotes = 5;

struct RecommendArguments {
  std::string run;
  std::optional<std::string> user;
  std::vector<std::string> history;
  std::vector<int64_t> times;
  std::vector<std::string> actions;
  bool all = false;
  LogPaths data;
  LogOptions log;
  bool json = false;
  train::RecommendOptions options;
  DeviceOptions device;
};

class Printer {
 public:
  Printer(const RecommendArguments& arguments, const data::IdMap& item_ids)
      : arguments_(arguments), item_ids_(item_ids) {}

  void print(std::optional<std::string_view> user, const model::Recommendation& recommendation) {
    if (std::ssize(recommendation.items) < arguments_.options.top &&
        !std::exchange(warned_, true)) {
      std::cerr << "fewer items than --top are left to recommend: the catalogue has "
                << item_ids_.size()
                << (arguments_.options.include_seen ? "\n" : ", and seen ones are left out\n");
    }
    const std::string heading = user ? "user " + std::string(*user) : "history";
    std::cout << (arguments_.json ? train::to_json(user, recommendation, item_ids_) + '\n'
                                  : train::to_text(heading, recommendation, item_ids_));
  }

 private:
  const RecommendArguments& arguments_;
  const data::IdMap& item_ids_;
  bool warned_ = false;
};

train::History read_history(const RecommendArguments& arguments,
                            const train::Recommender& recommender,
                            const model::ModelConfig& config) {
  train::History history =
      recommender.history_of(arguments.history, arguments.times, arguments.actions);
  for (const std::string& item : history.unknown_items) {
    std::cerr << "item '" << item << "' is unknown to the model, and is left out of the history\n";
  }
  if (arguments.times.empty() && config.reads_times()) {
    std::cerr << "without --times, the events are taken to be " << recommender.usual_gap()
              << " s apart (the log's median gap)\n";
  }
  if (arguments.actions.empty() && train::reads_actions(config)) {
    std::cerr << "without --actions, the events' actions read as zeros\n";
  }
  if (config.context_tokens() > 0) std::cerr << "a new user's contexts read as zeros\n";
  return history;
}

// The users of --data, with their events of the items that the model knows.
data::Interactions read_other_log(const RecommendArguments& arguments, const train::Run& run) {
  data::ReadOptions options =
      train::without_unread_columns(run.state.read_options, run.config.model, run.log);
  options.minimum = {};  // they chose whom to train on
  const data::Interactions log =
      read_and_describe(arguments.data, arguments.log.resolve(options)).interactions;
  train::check_columns(run.config.model, run.log, log);
  const train::Parts unsplit{.users = std::vector<train::UserParts>(log.user_count())};
  data::Interactions known = train::restrict_to(run.log.item_ids, log, unsplit).log;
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

void print_all(train::Recommender& recommender, const data::Interactions& log, int top,
               Printer& printer) {
  const int32_t chunk = std::max(1, kItemsPerChunk / top);
  train::Stopwatch since_note;
  for (int32_t user = 0; user < log.user_count() && std::cout;) {
    const int32_t count = std::min(chunk, log.user_count() - user);
    for (const model::Recommendation& recommendation : recommender.for_users(user, count)) {
      printer.print(log.user_ids[user++], recommendation);
    }
    if (since_note.seconds() < kSecondsBetweenNotes) continue;
    std::cerr << user << " of " << log.user_count() << " users\n";
    since_note.restart();
  }
}

void run_recommend(const RecommendArguments& arguments) {
  if (!arguments.user && arguments.history.empty() && !arguments.all) {
    throw InputError("give one of --user, --history and --all");
  }
  const Device device = arguments.device.open();
  const train::Run run = train::load_run(arguments.run);
  if (run.config.model.ranking) {
    throw InputError(
        arguments.run +
        " holds a ranking model, which scores the candidates that it is given; use `hastu rank`");
  }
  if (run.is_best) std::cerr << "using " << run.origin() << '\n';
  const std::unique_ptr<model::Model> model = train::load_model(device, run);
  std::optional<data::Interactions> other;
  if (!arguments.data.empty()) other = read_other_log(arguments, run);
  const data::Interactions& log = other ? *other : run.log;
  train::Recommender recommender(*model, log, arguments.options);

  const model::ModelConfig& config = run.config.model;
  if (config.time_bias == model::TimeBias::kNextEvent && !arguments.options.query_time) {
    std::cerr << "without --query-time, the next event is taken to come " << recommender.usual_gap()
              << " s after the latest (the log's median gap)\n";
  }

  Printer printer(arguments, run.log.item_ids);
  if (arguments.user) {
    const int32_t user = run.find_user(*arguments.user, "give a new user's items with --history");
    printer.print(*arguments.user, recommender.for_users(user, 1)[0]);
  } else if (arguments.all) {
    print_all(recommender, log, arguments.options.top, printer);
  } else {
    printer.print({}, recommender.for_history(read_history(arguments, recommender, config)));
  }
}

}  // namespace

void add_recommend(CLI::App& app) {
  const auto arguments = std::make_shared<RecommendArguments>();
  train::RecommendOptions& options = arguments->options;
  CLI::App& command = *app.add_subcommand("recommend", "Recommend next items with a saved model");
  command.footer(
      "Examples:\n"
      "  hastu recommend runs/first --user 42 --top 5\n"
      "  hastu recommend runs/first --history 260,1196,1210 --json");
  command.add_option("run", arguments->run, "The folder that `hastu train` wrote")
      ->type_name("RUN")
      ->required();
  CLI::Option* user =
      command.add_option("--user", arguments->user, "A user of the log")->type_name("ID");
  CLI::Option* history = command.add_option("--history", arguments->history, "Items, oldest first")
                             ->type_name("ID,ID,...")
                             ->delimiter(',')
                             ->allow_extra_args(false)
                             ->excludes(user);
  CLI::Option* all =
      command.add_flag("--all", arguments->all, "Every user of the log")->excludes(user, history);
  CLI::Option* data =
      command.add_option("--data", arguments->data, "Another log for --all; may be repeated")
          ->type_name("LOG")
          ->allow_extra_args(false)
          ->needs(all);
  command.add_option("--top", options.top, "Items a user")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""))
      ->capture_default_str();
  command.add_flag("--include-seen", options.include_seen, "Also recommend items of the history");
  command.add_option("--times", arguments->times, "The history's times, in Unix seconds")
      ->type_name("T,T,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs(history);
  command
      .add_option("--actions", arguments->actions,
                  "The history's actions, for a model that reads them")
      ->type_name("A,A,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs(history);
  command.add_option("--query-time", options.query_time,
                     "When the next event happens, in Unix seconds, for a model that reads it");
  command.add_flag("--json", arguments->json, "Print a line of JSON a user");
  arguments->log.add_to(command, data);
  arguments->device.add_to(command);
  command.callback([arguments] { run_recommend(*arguments); });
}

}  // namespace hastu::cli
