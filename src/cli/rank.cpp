// hastu rank: a model's scores for the candidates of one user, or of a new history.
#include "cli/commands.h"
#include "cli/id_list.h"
#include "cli/query.h"

namespace hastu::cli {
namespace {

struct RankArguments {
  ModelOptions model;
  HistoryOptions query;
  std::vector<std::string> candidates;
};

void run_rank(const RankArguments& arguments) {
  const HistoryOptions& query = arguments.query;
  if (!query.names_a_history())
    throw InputError("give one of {} and {}", option("user"), option("history"));
  OpenModel model = arguments.model.open(
      [&](const store::StoredModel& stored) { return query.read_log(stored); });
  Request request = query.request_for(model);
  request.candidates = read_id_list("candidates", arguments.candidates, model.item_ids());
  request.show = arguments.model.shown();
  infer::Responder responder = std::move(model).load({});
  const Answer answer = responder.answer(infer::Action::kRank, {&request, 1})[0];
  const model::ModelConfig& config = responder.trained().model->config();
  note_unknown(infer::Action::kRank, config, request, answer);
  arguments.model.print(infer::Action::kRank, config, request, answer);
}

}  // namespace

void add_rank(CLI::App& app) {
  const auto arguments = std::make_shared<RankArguments>();
  CLI::App& command = *app.add_subcommand("rank", "Score candidates for a user with a saved model");
  command.footer("Example:\n  hastu rank runs/ranking --user 42 --candidates 260,1196,1210 --json");
  command.add_option("--candidates", arguments->candidates, "The items to score; may be repeated")
      ->type_name("ID,ID,...")
      ->allow_extra_args(false)
      ->required();
  arguments->query.add_to(command);
  arguments->model.add_to(command);
  command.callback([arguments] { run_rank(*arguments); });
}

}  // namespace hastu::cli
