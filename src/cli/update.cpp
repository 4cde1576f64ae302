// hastu update: teaches a run what its server has been posted.
#include "train/update/update.h"

#include <fmt/format.h>

#include <iostream>
#include <thread>

#include "cli/commands.h"
#include "cli/common_options.h"
#include "cli/device_options.h"
#include "core/stop_signals.h"
#include "core/stopwatch.h"
#include "state/run_state.h"

namespace hastu::cli {
namespace {

struct UpdateArguments {
  std::string run;
  std::string state;
  std::optional<double> every;
  bool json = false;
  DeviceOptions device;
};

std::string describe_update(const store::UpdateRecord& record) {
  using Outcome = store::UpdateRecord::Outcome;
  if (record.outcome == Outcome::kNothingNew)
    return "Nothing has been posted since the last update.\n";
  const char* metric = record.metric == "log_loss" ? "log loss" : "NDCG@10";
  std::string text = fmt::format("{} events were posted, with {} new users and {} new items.\n",
                                 record.events, record.new_users, record.new_items);
  if (record.erased_events > 0)
    text += fmt::format("{} events of erased users have left the run.\n", record.erased_events);
  if (record.quality)
    text += fmt::format("The old model's {} on them is {:.4f}.\n", metric, *record.quality);
  if (record.newest_before && record.newest_after) {
    text += fmt::format("On the newest it is {:.4f}, and the new model's is {:.4f}.\n",
                        *record.newest_before, *record.newest_after);
  }
  return text + (record.outcome == Outcome::kPublished
                     ? fmt::format("Published in {:.1f} s.\n", record.seconds)
                     : "The new model is worse, and is not published. The events wait for the next "
                       "update.\n");
}

void run_update(const UpdateArguments& arguments) {
  const Device device = arguments.device.open();
  const auto update_once = [&] {
    const std::unique_ptr<state::Store> store =
        state::open_store(state::location_for(arguments.run, arguments.state));
    const store::UpdateRecord record = train::update(device, arguments.run, *store);
    std::cout << (arguments.json ? record.to_json() + '\n' : describe_update(record)) << std::flush;
  };
  if (!arguments.every) return update_once();

  catch_stop_signals();
  for (bool is_first = true; !stop_requested(); is_first = false) {
    const Stopwatch watch;
    try {
      update_once();
    } catch (const std::exception& error) {  // such as a full disk, which may pass
      if (is_first) throw;
      std::cerr << "this update failed, and the next will try again: " << error.what() << '\n';
    }
    while (!stop_requested() && watch.seconds() < *arguments.every)
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace

void add_update(CLI::App& app) {
  const auto arguments = std::make_shared<UpdateArguments>();
  CLI::App& command =
      *app.add_subcommand("update", "Learn from the events that were posted to a server");
  command.footer(
      "Examples:\n"
      "  hastu update runs/first\n"
      "  hastu update runs/first --state /var/lib/hastu --every 3600");
  command
      .add_option("run", arguments->run,
                  "The folder that `hastu train` wrote, which gets the new model")
      ->type_name("RUN")
      ->required();
  add_state_option(command, arguments->state);
  command.add_option("--every", arguments->every, "Keep updating, this often, until it is stopped")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.1, 1e9).description(""));
  command.add_flag("--json", arguments->json, "Print a line of JSON for each update");
  arguments->device.add_to(command);
  command.callback([arguments] { run_update(*arguments); });
}

}  // namespace hastu::cli
