// hastu rank: a ranking model's scores for the candidates of one user.
#include <iostream>

#include "cli/commands.h"
#include "cli/device_options.h"
#include "train/json.h"
#include "train/run_folder.h"
#include "train/text.h"

namespace hastu::cli {
namespace {

struct RankArguments {
  std::string run;
  std::string user;
  std::vector<std::string> candidates;
  bool json = false;
  DeviceOptions device;
};

void run_rank(const RankArguments& arguments) {
  if (std::ranges::count(arguments.candidates, "") > 0) {
    throw InputError("--candidates has an empty ID");
  }
  const Device device = arguments.device.open();
  const train::Run run = train::load_run(arguments.run);
  if (!run.config.model.ranking) {
    throw InputError(arguments.run +
                     " holds a retrieval model, which has no ranking head; use `hastu recommend`");
  }
  const int32_t user =
      run.find_user(arguments.user, "`hastu train --from RUN --data NEWER` takes in new users");
  if (run.is_best) std::cerr << "using " << run.origin() << '\n';

  const train::Ranking ranking =
      train::rank_candidates(*train::load_model(device, run), run.log, user, arguments.candidates);
  for (const std::string& item : ranking.unknown_items) {
    std::cerr << "item '" << item << "' is unknown to the model, and has an embedding of zeros\n";
  }
  std::cout << (arguments.json ? train::to_json(arguments.user, ranking) + '\n'
                               : train::to_text("user " + arguments.user, ranking));
}

}  // namespace

void add_rank(CLI::App& app) {
  const auto arguments = std::make_shared<RankArguments>();
  CLI::App& command = *app.add_subcommand("rank", "Score a user's candidates with a ranking model");
  command.footer("Example:\n  hastu rank runs/ranking --user 42 --candidates 260,1196,1210 --json");
  command.add_option("run", arguments->run, "The folder that `hastu train` wrote")
      ->type_name("RUN")
      ->required();
  command.add_option("--user", arguments->user, "A user of the log")->type_name("ID")->required();
  command.add_option("--candidates", arguments->candidates, "The items to score; may be repeated")
      ->type_name("ID,ID,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->required();
  command.add_flag("--json", arguments->json, "Print a line of JSON, in the order given");
  arguments->device.add_to(command);
  command.callback([arguments] { run_rank(*arguments); });
}

}  // namespace hastu::cli
