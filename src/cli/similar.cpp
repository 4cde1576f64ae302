// hastu similar: the items whose vectors are nearest to an item's, or to each item's.
#include "cli/commands.h"
#include "cli/id_list.h"
#include "cli/search.h"

namespace hastu::cli {
namespace {

struct SimilarArguments {
  ModelOptions model;
  SearchOptions search;
  std::vector<std::string> items;
  bool all = false;
};

void run_similar(const SimilarArguments& arguments) {
  if (arguments.items.empty() && !arguments.all) throw InputError("give one of --item and --all");
  OpenModel model = arguments.model.open();
  arguments.model.require_retrieval(model);
  std::vector<std::string> items = read_id_list("item", arguments.items, model.item_ids());
  for (int32_t item = 0; arguments.all && item < model.items_with_vectors(); ++item) {
    items.emplace_back(model.item_ids()[item]);
  }
  arguments.search.answer(infer::Action::kSimilar, arguments.model, std::move(model),
                          {.show = arguments.model.shown()}, std::ssize(items),
                          [&](int64_t index, Request& request) { request.item = items[index]; });
}

}  // namespace

void add_similar(CLI::App& app) {
  const auto arguments = std::make_shared<SimilarArguments>();
  CLI::App& command = *app.add_subcommand("similar", "List the items that are most like an item");
  command.footer(
      "Examples:\n"
      "  hastu similar runs/first --item 260 --top 5\n"
      "  hastu similar runs/first --all --out similar.csv");
  CLI::Option* item = command.add_option("--item", arguments->items, "An item; may be repeated")
                          ->type_name("ID")
                          ->allow_extra_args(false);
  command.add_flag("--all", arguments->all, "Every item")->excludes(item);
  arguments->model.add_to(command);
  arguments->search.add_to(command);
  command.callback([arguments] { run_similar(*arguments); });
}

}  // namespace hastu::cli
