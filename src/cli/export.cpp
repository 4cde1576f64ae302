// hastu export: a run's model alone, with nobody's events and no state of its optimiser; and its
// vectors as tables.
#include <iostream>

#include "cli/commands.h"
#include "cli/query.h"
#include "cli/vector_tables.h"
#include "core/json.h"
#include "data/columns/table_writer.h"

namespace hastu::cli {
namespace {

constexpr int kVectorsPerPass = 256;

struct ExportArguments {
  std::string run;
  std::optional<std::filesystem::path> out, item_vectors, user_vectors;
  bool json = false;
  ItemOptions items;
  DeviceOptions device;
};

void export_model(const ExportArguments& arguments, const store::StoredModel& stored,
                  Json& result) {
  stored.export_to(*arguments.out);
  const std::filesystem::path file = *arguments.out / store::kExportFile;
  result.update({{"file", file.string()}, {"bytes", file_size(file)}});
  if (!arguments.json)
    std::cout << "exported " << stored.origin() << " to " << file.string() << '\n';
}

void export_vectors(const ExportArguments& arguments, OpenModel model, Json& result) {
  if (arguments.user_vectors) model.log = read_unerased_histories(model.stored);
  const Readers readers = model.stored.readers();
  infer::Responder responder = std::move(model).load({.batch = kVectorsPerPass});
  tell_id_kinds(responder);
  const auto report = [&](const std::string& role, const std::filesystem::path& path,
                          int64_t rows) {
    result[role + "_vectors"] = {{"file", path.string()}, {"rows", rows}};
    if (arguments.json) return;
    std::cout << "wrote the vectors of " << rows << ' ' << role << "s to " << path.string() << '\n';
  };
  if (const auto& path = arguments.item_vectors) {
    report("item", *path, write_item_vectors(*path, responder, readers));
  }
  if (const auto& path = arguments.user_vectors) {
    report("user", *path, write_user_vectors(*path, responder, readers));
  }
}

void run_export(const ExportArguments& arguments) {
  const bool wants_vectors = arguments.item_vectors || arguments.user_vectors;
  if (!arguments.out && !wants_vectors) {
    throw InputError("--out is required, unless --item-vectors or --user-vectors is given");
  }
  for (const auto& path : {arguments.item_vectors, arguments.user_vectors}) {
    if (path) data::check_table_path(*path);
  }
  OpenModel model{.stored = store::StoredModel(arguments.run)};
  if (wants_vectors && model.stored.config.model.ranking) {
    throw InputError("{} holds a ranking model, whose scores are no products of vectors",
                     arguments.run);
  }
  if (arguments.user_vectors && model.stored.is_exported()) {
    throw InputError("{} is an exported model, which has no users", arguments.run);
  }
  // The items' vectors are the weights themselves, and so need no GPU.
  if (arguments.user_vectors) model.device = arguments.device.open();
  infer::take_newer_items(model.stored, arguments.items.resolve());

  Json result = Json::object();
  const std::string origin = model.stored.origin();
  if (arguments.out) export_model(arguments, model.stored, result);
  if (wants_vectors) export_vectors(arguments, std::move(model), result);
  result["model"] = origin;
  if (arguments.json) std::cout << result.dump() << '\n';
}

}  // namespace

void add_export(CLI::App& app) {
  const auto arguments = std::make_shared<ExportArguments>();
  CLI::App& command = *app.add_subcommand(
      "export", "Write a run's model alone, without users' events, or its vectors");
  command.footer(
      "Example:\n"
      "  hastu export runs/first --out models/first\n"
      "  hastu recommend models/first --history 260,1196,1210\n"
      "  hastu export runs/first --item-vectors items.csv");
  command.add_option("run", arguments->run, "The folder that `hastu train` wrote")
      ->type_name("RUN")
      ->required();
  command.add_option("--out", arguments->out, "The model's folder")->type_name("FOLDER");
  command.add_option("--item-vectors", arguments->item_vectors, "A table of the items' vectors")
      ->type_name("FILE.csv|FILE.parquet");
  command.add_option("--user-vectors", arguments->user_vectors, "A table of the users' vectors")
      ->type_name("FILE.csv|FILE.parquet");
  arguments->items.add_to(command);
  arguments->device.add_to(command);
  command.add_flag("--json", arguments->json, "Print JSON");
  command.callback([arguments] { run_export(*arguments); });
}

}  // namespace hastu::cli
