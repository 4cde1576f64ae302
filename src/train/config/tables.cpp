#include "train/config/tables.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "data/datasets/named_sets.h"
#include "train/config/instances.h"

namespace hastu::train::keys {
namespace {

using embedding::Optimizer;

constexpr int64_t kDefaultCapacity = 10'000'000;
constexpr size_t kItems = 0;  // the first column

// A feature of the log.
struct Column {
  std::string name;
  int64_t ids;
  const data::NamedFeature* published;  // null unless it belongs to a named data set
};

// Items, any actions, then contexts.
std::vector<Column> columns_of(const Config& config, const data::Interactions& log) {
  const std::optional<BenchmarkConfig>& benchmark = config.dataset.benchmark;
  const data::NamedSet* set =
      config.dataset.name.empty() ? nullptr : &data::named_set(config.dataset.name);
  std::vector<Column> columns{{benchmark ? benchmark->item : "item", log.item_count(),
                               set != nullptr ? &set->items : nullptr}};
  if (log.actions) {
    // The named set's few rows would not hold the actions of another column.
    const bool published = set != nullptr && log.actions->ids.size() <= set->actions.capacity;
    columns.push_back({benchmark ? log.actions->name : "action", log.actions->ids.size(),
                       published ? &set->actions : nullptr});
  }
  for (const data::Feature& context : log.contexts) {
    if (std::ranges::count(columns, context.name, &Column::name) > 0) {
      throw InputError(
          fmt::format("a context cannot be named {}, as another feature is; rename "
                      "its column",
                      cite(context.name)));
    }
    columns.push_back({context.name, context.ids.size(), nullptr});
    if (set == nullptr) continue;
    const auto published =
        std::ranges::find(set->contexts, context.name, &data::NamedFeature::name);
    if (published != set->contexts.end()) columns.back().published = &*published;
  }
  return columns;
}

// A scope sets the table of its feature_names, or else of the feature that has its name.
std::vector<TableArgs> scoped_tables(const Config& config, const std::vector<Column>& columns) {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &Column::name);
  std::vector<TableArgs> tables;
  std::set<std::string> scopes, features;
  for (const auto& [name, binding] : config.given.instances) {
    if (binding.scope.empty() || !sets_log_tables(config, binding) ||
        !scopes.insert(binding.scope).second) {
      continue;
    }
    TableArgs table = table_args(config, binding.scope + '/' + kDynamicTable);
    if (table.features.empty()) table.features = {binding.scope};
    if (table.name.empty()) table.name = binding.scope;
    for (const std::string& feature : table.features) {
      if (std::ranges::count(names, feature) == 0) {
        throw InputError(fmt::format("{}: the log has no feature {} for {}; it has {}",
                                     binding.origin, cite(feature), name, list_of(names)));
      }
      if (!features.insert(feature).second) {
        throw InputError(
            fmt::format("{}: the feature {} has two tables", binding.origin, cite(feature)));
      }
    }
    tables.push_back(std::move(table));
  }
  return tables;
}

std::vector<TableArgs> described_tables(const Config& config, const std::vector<Column>& columns) {
  if (!config.dataset.benchmark) return scoped_tables(config, columns);
  const std::vector<std::string>& references = config.dataset.benchmark->tables;
  std::vector<TableArgs> tables(references.size());
  std::ranges::transform(references, tables.begin(),
                         [&](const std::string& each) { return table_args(config, each); });
  return tables;
}

TableArgs args_for(const Config& config, const std::vector<TableArgs>& described,
                   const Column& column) {
  for (const TableArgs& table : described) {
    if (std::ranges::count(table.features, column.name) > 0) return table;
  }
  TableArgs table = table_args(config, kDynamicTable);
  table.features = {column.name};
  table.name = column.name;
  return table;
}

int64_t bytes_a_row(int width, Optimizer optimizer) {
  const int state = optimizer == Optimizer::kAdam  ? 2 * width
                    : optimizer == Optimizer::kSgd ? 0
                                                   : 1;
  return int64_t{sizeof(float)} * (width + state);
}

embedding::TableConfig table_of(const Config& config, TableArgs args, const Column& column,
                                int width) {
  if (column.published != nullptr && args.features.size() == 1) {
    if (!args.capacity) args.capacity = column.published->capacity;
    if (!args.gpu_share && column.published->dynamic) args.gpu_share = 0.5;
  }
  const bool dense_adam = config.step.optimizer == model::DenseOptimizer::kAdam;
  embedding::TableConfig table{
      .capacity = args.capacity.value_or(kDefaultCapacity),
      .eviction = args.eviction,
      .admission_threshold = args.admission_threshold,
      .optimizer = args.optimizer.value_or(dense_adam ? Optimizer::kAdam : Optimizer::kSgd),
      .beta1 = config.step.beta1,
      .beta2 = config.step.beta2,
      .epsilon = config.step.epsilon,
      .gpu_bytes = args.gpu_bytes};
  const auto capacity = static_cast<double>(table.capacity);
  if (!config.dataset.name.empty() || config.dataset.benchmark) {
    table.initial_bound = static_cast<float>(1 / std::sqrt(capacity));
  }
  if (!args.gpu_bytes && (args.gpu_rows || args.gpu_share)) {
    const double rows = args.gpu_rows ? *args.gpu_rows : *args.gpu_share * capacity;
    table.gpu_bytes = static_cast<int64_t>(rows) * bytes_a_row(width, table.optimizer);
  }
  return table;
}

// No more keys than these can come, so a larger table would only take memory.
int64_t possible_keys(const TableArgs& table, const std::vector<Column>& columns,
                      const CarriedKeys& carried) {
  int64_t keys = carried.contains(table.name) ? carried.at(table.name) : 0;
  for (const Column& column : columns) {
    if (std::ranges::count(table.features, column.name) > 0) keys += column.ids;
  }
  return std::max<int64_t>(keys, 1);
}

}  // namespace

bool sets_log_tables(const Config& config, const gin::Binding& binding) {
  const auto is_the_benchmarks = [&](const std::string& reference) {
    return !binding.scope.empty() && applies_to(binding, reference);
  };
  return binding.key.starts_with(kDynamicTable) &&
         std::ranges::none_of(config.given.benchmark.tables, is_the_benchmarks);
}

void fit_tables(Config& config, const data::Interactions& log, const CarriedKeys& carried) {
  model::Features& features = *config.model.features;
  features.actions.reset();
  features.context_tables.clear();
  features.contexts.clear();

  const std::vector<Column> columns = columns_of(config, log);
  const std::vector<TableArgs> described = described_tables(config, columns);
  std::map<std::string, std::vector<std::string>> features_by_table;
  for (size_t index = 0; index < columns.size(); ++index) {
    const bool is_context = index >= columns.size() - log.contexts.size();
    const TableArgs args = args_for(config, described, columns[index]);
    if (!is_context && args.features.size() > 1) {
      throw InputError(fmt::format("only contexts can share a table, and {} in {} is none",
                                   cite(columns[index].name), cite(args.name)));
    }
    const auto [entry, is_new] = features_by_table.emplace(args.name, args.features);
    if (entry->second != args.features) {
      throw InputError(
          fmt::format("two tables are named {}; change a table_name", cite(args.name)));
    }

    const int narrow = is_context ? features.context_width : features.item_width;
    model::NamedTable table{args.name, table_of(config, args, columns[index],
                                                narrow > 0 ? narrow : config.model.width)};
    const int64_t keys = possible_keys(args, columns, carried);
    table.holds_every_key = keys <= table.config.capacity;
    table.config.capacity = std::min(table.config.capacity, keys);
    if (is_context) {
      std::vector<model::NamedTable>& tables = features.context_tables;
      if (is_new) tables.push_back(table);
      features.contexts.push_back(static_cast<int>(
          std::ranges::find(tables, args.name, &model::NamedTable::name) - tables.begin()));
    } else if (index == kItems) {
      features.items = table;
    } else {
      features.actions = table;
    }
  }
}

}  // namespace hastu::train::keys
