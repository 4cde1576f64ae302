// hastu recommend: the best next items for one user, for every user, or for a new history.
#include <iostream>
#include <limits>
#include <utility>

#include "cli/commands.h"
#include "cli/id_list.h"
#include "cli/log_options.h"
#include "cli/query.h"
#include "core/stopwatch.h"
#include "train/other_log.h"

namespace hastu::cli {
namespace {

constexpr int kItemsPerChunk = 1 << 18;  // --all holds this many recommended items at a time
constexpr int kUsersPerChunk = 1 << 12;
constexpr int kUsersPerPass = 256;
constexpr double kSecondsBetweenNotes = 5;

struct RecommendArguments {
  QueryOptions query;
  bool all = false;
  LogPaths data;
  LogOptions log;
  int top = Request().top;
  std::vector<std::string> exclude;
  std::optional<bool> include_seen;
};

class Recommender {
 public:
  Recommender(const RecommendArguments& arguments, OpenModel model)
      : arguments_(arguments),
        request_(request_for(model)),
        responder_(std::move(model).load(
            {.batch = arguments.all ? kUsersPerPass : 1, .top = arguments.top})) {}

  void print_one() { print({&request_, 1}); }

  void print_all() {
    const data::IdMap& users = responder_.trained().log.user_ids;
    const int32_t chunk = std::clamp(kItemsPerChunk / request_.top, 1, kUsersPerChunk);
    Stopwatch since_note;
    for (int32_t user = 0; user < users.size() && std::cout;) {
      std::vector<Request> requests(std::min(chunk, users.size() - user), request_);
      for (Request& request : requests) request.user = users[user++];
      print(requests);
      if (since_note.seconds() < kSecondsBetweenNotes) continue;
      std::cerr << user << " of " << users.size() << " users\n";
      since_note.restart();
    }
  }

 private:
  Request request_for(const OpenModel& model) const {
    Request request = arguments_.query.request_for(model);
    request.top = arguments_.top;
    request.exclude = read_id_list("exclude", arguments_.exclude, model.stored.vocabulary.items());
    request.include_seen = arguments_.include_seen.value_or(model.stored.config.model.offers_seen);
    return request;
  }

  void print(std::span<const Request> requests) {
    const infer::Trained& trained = responder_.trained();
    const std::vector<Answer> answers = responder_.answer(infer::Action::kRecommend, requests);
    for (size_t index = 0; index < answers.size(); ++index) {
      if (std::ssize(answers[index].items) < request_.top && !std::exchange(warned_, true)) {
        std::cerr << "fewer items than --top are left to recommend: the catalogue has "
                  << trained.vocabulary.items().size()
                  << (*request_.include_seen ? "\n" : ", and seen ones are left out\n");
      }
      if (!std::exchange(noted_, true)) {
        note_unknown(infer::Action::kRecommend, trained.model->config(), requests[index],
                     answers[index]);
      }
      arguments_.query.print(infer::Action::kRecommend, trained.model->config(), requests[index],
                             answers[index]);
    }
  }

  const RecommendArguments& arguments_;
  Request request_;
  infer::Responder responder_;
  bool warned_ = false;
  bool noted_ = false;  // what is unknown of the first request stands for all
};

// The users of --data, with their events of the items that the model knows.
data::Interactions read_other_log(const RecommendArguments& arguments,
                                  const store::StoredModel& stored) {
  data::ReadOptions options = train::without_unread_columns(stored);
  options.minimum = {};  // they chose whom to train on
  const data::Interactions log =
      read_and_describe(arguments.data, arguments.log.resolve(options)).interactions;
  train::check_columns(stored.config.model, stored.vocabulary, log);
  const data::Parts unsplit{.users = std::vector<data::UserParts>(log.user_count())};
  data::Interactions known = train::restrict_to(stored.vocabulary, log, unsplit).log;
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

void run_recommend(const RecommendArguments& arguments) {
  if (!arguments.query.names_a_history() && !arguments.all) {
    throw InputError("give one of --user, --history and --all");
  }
  OpenModel model = arguments.query.open();
  const store::StoredModel& stored = model.stored;
  if (stored.config.model.ranking) {
    throw InputError(
        "{} holds a ranking model, which scores the candidates that it is given; use `hastu rank`",
        arguments.query.folder());
  }
  if (!arguments.all) return Recommender(arguments, std::move(model)).print_one();
  if (arguments.data.empty() && stored.is_exported()) {
    throw InputError("{} is an exported model, which has no users; give their log with {}",
                     arguments.query.folder(), option("data"));
  }
  model.log = arguments.data.empty() ? stored.read_histories() : read_other_log(arguments, stored);
  Recommender(arguments, std::move(model)).print_all();
}

}  // namespace

void add_recommend(CLI::App& app) {
  const auto arguments = std::make_shared<RecommendArguments>();
  CLI::App& command = *app.add_subcommand("recommend", "Recommend next items with a saved model");
  command.footer(
      "Examples:\n"
      "  hastu recommend runs/first --user 42 --top 5\n"
      "  hastu recommend runs/first --history 260,1196,1210 --json");
  const auto [user, history] = arguments->query.add_to(command);
  CLI::Option* all =
      command.add_flag("--all", arguments->all, "Every user of the log")->excludes(user, history);
  CLI::Option* data =
      command.add_option("--data", arguments->data, "Another log for --all; may be repeated")
          ->type_name("LOG")
          ->allow_extra_args(false)
          ->needs(all);
  command.add_option("--top", arguments->top, "Items a user")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""))
      ->capture_default_str();
  command.add_option("--exclude", arguments->exclude, "Items never to recommend; may be repeated")
      ->type_name("ID,ID,...")
      ->allow_extra_args(false);
  add_seen_flags(command, arguments->include_seen);
  arguments->log.add_to(command, data);
  command.callback([arguments] { run_recommend(*arguments); });
}

}  // namespace hastu::cli
