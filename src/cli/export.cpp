// hastu export: a run's model alone, with nobody's events and no state of its optimiser.
#include <iostream>

#include "cli/commands.h"
#include "core/json.h"
#include "store/stored_model.h"

namespace hastu::cli {
namespace {

struct ExportArguments {
  std::string run;
  std::string out;
  bool json = false;
};

void run_export(const ExportArguments& arguments) {
  const store::StoredModel stored(arguments.run);
  stored.export_to(arguments.out);
  const std::filesystem::path file = std::filesystem::path(arguments.out) / store::kExportFile;
  if (arguments.json) {
    const Json result{
        {"file", file.string()}, {"bytes", file_size(file)}, {"model", stored.origin()}};
    std::cout << result.dump() << '\n';
  } else {
    std::cout << "exported " << stored.origin() << " to " << file.string() << '\n';
  }
}

}  // namespace

void add_export(CLI::App& app) {
  const auto arguments = std::make_shared<ExportArguments>();
  CLI::App& command =
      *app.add_subcommand("export", "Write a run's model alone, without users' events");
  command.footer(
      "Example:\n"
      "  hastu export runs/first --out models/first\n"
      "  hastu recommend models/first --history 260,1196,1210");
  command.add_option("run", arguments->run, "The folder that `hastu train` wrote")
      ->type_name("RUN")
      ->required();
  command.add_option("--out", arguments->out, "The model's folder")
      ->type_name("FOLDER")
      ->required();
  command.add_flag("--json", arguments->json, "Print JSON");
  command.callback([arguments] { run_export(*arguments); });
}

}  // namespace hastu::cli
