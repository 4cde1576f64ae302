// hastu data items: how a table of items is read, and its stored form for the libraries.
#include <algorithm>
#include <iostream>
#include <optional>

#include "cli/commands.h"
#include "cli/item_options.h"
#include "core/text.h"
#include "infer/items/item_change.h"
#include "store/attributes.h"

namespace hastu::cli {
namespace {

constexpr int32_t kRowsShown = 5;

struct DataItemsArguments {
  std::filesystem::path path;
  std::optional<std::filesystem::path> run, out;
  std::string types, encoding;
  bool json = false;
};

void print_table(const data::AttributeTable& table, bool as_json) {
  const infer::Catalogue rows(table.ids, {std::shared_ptr<void>(), &table},
                              infer::Catalogue::NewItems::kNothing, table.ids.size());
  Json types = Json::object();
  for (const data::Attribute& column : table.columns) types[column.name] = choice_name(column.type);
  Json first = Json::array();
  for (int32_t row = 0; row < std::min(table.ids.size(), kRowsShown); ++row) {
    Json cells = Json::object();
    for (size_t column = 0; column < table.columns.size(); ++column) {
      cells[table.columns[column].name] = infer::json_of(rows.cell(row, column));
    }
    if (!as_json) std::cout << cite(table.ids[row]) << ": " << cells.dump() << '\n';
    first.push_back({{"id", table.ids[row]}, {"columns", cells}});
  }
  const Json all{{"rows", table.ids.size()}, {"types", types}, {"first_rows", first}};
  std::cout << (as_json ? all.dump() : describe(table)) << '\n';
}

void run_data_items(const DataItemsArguments& arguments) {
  std::optional<store::StoredModel> stored;
  data::AttributeOptions options;
  if (arguments.run) options = newer_than(stored.emplace(*arguments.run));
  options.types = arguments.types;
  if (!arguments.encoding.empty()) options.reading.encoding = arguments.encoding;
  const data::AttributeTable table = data::read_attributes(arguments.path, options);
  if (arguments.out) store::save_items(*arguments.out, table, Readers::of({&arguments.path, 1}));
  print_table(table, arguments.json);
}

}  // namespace

void add_data_items(CLI::App& parent) {
  const auto arguments = std::make_shared<DataItemsArguments>();
  CLI::App& command = *parent.add_subcommand("items", "Show how a table of items is read");
  command.footer("Example:\n  hastu data items items.csv --item-types year=category");
  command.add_option("table", arguments->path, "In any format that a log may have")
      ->type_name("FILE")
      ->required();
  command.add_option("--item-types", arguments->types, "As `hastu train` takes it")
      ->type_name("id=COLUMN,COLUMN=TYPE");
  command.add_option("--encoding", arguments->encoding, "That of text (default: utf-8)")
      ->type_name("NAME");
  CLI::Option* run =
      command.add_option("--run", arguments->run, "Read it as a newer table than this model's")
          ->type_name("RUN");
  command.add_option("--out", arguments->out, "Store it for the C++ engine's items_file")
      ->type_name("FILE")
      ->needs(run);
  command.add_flag("--json", arguments->json, "Print JSON");
  command.callback([arguments] { run_data_items(*arguments); });
}

}  // namespace hastu::cli
