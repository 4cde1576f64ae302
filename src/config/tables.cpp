#include "config/tables.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "config/instances.h"
#include "core/error.h"
#include "core/text.h"
#include "data/datasets/named_sets.h"

namespace hastu::config::keys {
namespace {

using embedding::Optimizer;

constexpr int64_t kDefaultCapacity = 10'000'000;

// A feature, as DynamicEmbeddingArgs knows it.
struct Column {
  std::string name;
  int64_t ids;
  const data::NamedFeature* published;  // null unless it belongs to a named data set
};

Column column_of(const Config& config, const model::Feature& feature) {
  const std::optional<BenchmarkConfig>& benchmark = config.dataset.benchmark;
  const data::NamedSet* set =
      config.dataset.name.empty() ? nullptr : &data::named_set(config.dataset.name);
  Column column{feature.name, feature.values, nullptr};
  switch (feature.scope) {
    case model::Scope::kDetail:  // which is always dense
      break;
    case model::Scope::kItem:
      column.name = benchmark ? benchmark->item : "item";
      if (set != nullptr) column.published = &set->items;
      break;
    case model::Scope::kEvent:
      if (!benchmark) column.name = "action";
      // The named set's few rows would not hold the actions of another column.
      if (set != nullptr && feature.values <= set->actions.capacity)
        column.published = &set->actions;
      break;
    case model::Scope::kUser:
      if (set == nullptr) break;
      const auto found = std::ranges::find(set->contexts, feature.name, &data::NamedFeature::name);
      if (found != set->contexts.end()) column.published = &*found;
  }
  return column;
}

// In the order of the schema.
std::vector<Column> columns_of(const Config& config) {
  std::vector<Column> columns;
  for (const model::Feature& feature : config.model.schema.features) {
    Column column = column_of(config, feature);
    if (std::ranges::count(columns, column.name, &Column::name) > 0) {
      throw InputError("a context cannot be named {}, as another feature is; rename its column",
                       cite(column.name));
    }
    columns.push_back(std::move(column));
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

void fit_tables(Config& config, const CarriedKeys& carried) {
  model::Schema& schema = config.model.schema;
  const std::vector<Column> columns = columns_of(config);
  const std::vector<TableArgs> described = described_tables(config, columns);
  std::map<std::string, std::vector<std::string>> features_by_table;
  for (size_t index = 0; index < columns.size(); ++index) {
    const bool is_context = schema.features[index].scope == model::Scope::kUser;
    const TableArgs args = args_for(config, described, columns[index]);
    if (!is_context && args.features.size() > 1) {
      throw InputError(fmt::format("only contexts can share a table, and {} in {} is none",
                                   cite(columns[index].name), cite(args.name)));
    }
    const auto entry = features_by_table.emplace(args.name, args.features).first;
    if (entry->second != args.features) {
      throw InputError(
          fmt::format("two tables are named {}; change a table_name", cite(args.name)));
    }

    const int narrow = is_context ? schema.context_width : schema.item_width;
    model::DynamicTable table{args.name, table_of(config, args, columns[index],
                                                  narrow > 0 ? narrow : config.model.width)};
    const int64_t keys = possible_keys(args, columns, carried);
    table.holds_every_key = keys <= table.config.capacity;
    table.config.capacity = std::min(table.config.capacity, keys);
    schema.features[index].table = table;
  }
}

}  // namespace hastu::config::keys
