// hastu config: prints the settings that a config comes to, without training.
#include "config/config.h"

#include <iostream>

#include "cli/commands.h"
#include "cli/common_options.h"
#include "config/listing.h"

namespace hastu::cli {
namespace {

struct ConfigArguments {
  std::string config;
  std::vector<std::string> overrides;
  bool json = false;
};

void run_config(const ConfigArguments& arguments) {
  const config::Config config =
      config::configure({}, config::read_bindings(arguments.config, arguments.overrides));
  std::cout << (arguments.json ? config::listing_as_json(config) : config::listing_as_gin(config));
}

}  // namespace

void add_config(CLI::App& app) {
  const auto arguments = std::make_shared<ConfigArguments>();
  CLI::App& command = *app.add_subcommand(
      "config", "Check a config, and print its settings and those that have no effect");
  command.footer(
      "Examples:\n  hastu config configs/ml-1m-ranking.gin\n"
      "  hastu config theirs.gin --set NetworkArgs.num_layers=4 > ours.gin");
  command.add_option("config", arguments->config, "Settings (default: hastu's)")
      ->type_name("CONFIG.gin");
  add_set_option(command, arguments->overrides);
  command.add_flag("--json", arguments->json, "Print JSON");
  command.callback([arguments] { run_config(*arguments); });
}

}  // namespace hastu::cli
