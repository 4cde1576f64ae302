#include "config/benchmark.h"

#include <fmt/format.h>

#include <set>

#include "config/instances.h"
#include "config/keys.h"
#include "core/error.h"
#include "core/text.h"

namespace hastu::config::keys {
namespace {

// What a feature's name leads to.
struct Source {
  std::string feature_reference;
  FeatureArgs feature;
  std::string table_reference;
  TableArgs table;
};

class Reader {
 public:
  explicit Reader(const Config& config) : config_(config), benchmark_(*config.dataset.benchmark) {
    for (const std::string& reference : benchmark_.features) add_features(reference);
    for (const std::string& reference : benchmark_.tables) add_table(reference);
    spec_.items = take_items();
    if (!benchmark_.action.empty()) spec_.actions = take_actions();
    spec_.contexts.reserve(benchmark_.contexts.size());
    for (const std::string& name : benchmark_.contexts) {
      spec_.contexts.push_back(take_context(name));
    }
  }

  const data::RandomLogSpec& spec() const { return spec_; }
  const std::vector<std::string>& in_use() const { return in_use_; }

 private:
  [[noreturn]] void fail(const std::string& field, const std::string& fault) const {
    const std::string key = "BenchmarkDatasetArgs." + field;
    refuse(config_, {key, "BenchmarkDatasetArgs."}, fmt::format("{}: {}", key, fault));
  }

  void add_features(const std::string& reference) {
    const FeatureArgs feature = feature_args(config_, reference);
    if (feature.names.empty() || !feature.length) {
      fail("feature_args",
           fmt::format("@{}() needs feature_names and max_sequence_length", reference));
    }
    for (const auto& [name, distribution] : feature.values) {
      if (std::ranges::count(feature.names, name) > 0) continue;
      fail("feature_args", fmt::format("the value_dists of @{}() name {}, which is not among its "
                                       "feature_names",
                                       reference, cite(name)));
    }
    for (const std::string& name : feature.names) {
      if (sources_.emplace(name, Source{reference, feature}).second) continue;
      fail("feature_args", fmt::format("the feature {} is there twice", cite(name)));
    }
  }

  void add_table(const std::string& reference) {
    const TableArgs table = table_args(config_, reference);
    if (table.features.empty() || table.name.empty() || !table.capacity) {
      fail("embedding_args",
           fmt::format("@{}() needs feature_names, table_name and item_vocab_size_or_capacity",
                       reference));
    }
    if (!table_names_.insert(table.name).second) {
      fail("embedding_args", fmt::format("two tables are named {}", cite(table.name)));
    }
    for (const std::string& name : table.features) {
      Source& source = sources_[name];
      if (!source.table_reference.empty()) {
        fail("embedding_args", fmt::format("the feature {} has two tables", cite(name)));
      }
      if (table.features.size() > 1 && (name == benchmark_.item || name == benchmark_.action)) {
        fail("embedding_args",
             fmt::format("only contexts can share a table, and {} is none", cite(name)));
      }
      source.table_reference = reference;
      source.table = table;
    }
  }

  data::Distribution distribution(const std::string& reference, std::optional<int> longest = {}) {
    const DistributionArgs args = distribution_args(config_, reference);
    if (!args.kind) fail("feature_args", fmt::format("@{}() needs a dist_type", reference));
    if (longest && args.high > *longest) {
      fail("feature_args",
           fmt::format("the high of @{}() is above max_sequence_length, which is {}", reference,
                       *longest));
    }
    data::Distribution result{*args.kind, args.low.value_or(0), args.high,
                              args.mean,  args.deviation,       args.alpha};
    if (longest && !args.high) result.high = *longest;
    try {
      const data::Sampler checked(result);
    } catch (const InputError& error) {
      fail("feature_args", fmt::format("@{}(): {}", reference, error.what()));
    }
    in_use_.push_back(reference);
    return result;
  }

  data::RandomFeature take(const std::string& field, const std::string& name) {
    const Source& source = sources_[name];
    if (source.feature_reference.empty() || source.table_reference.empty()) {
      fail(field,
           fmt::format("the feature {} is not in {}", cite(name),
                       source.feature_reference.empty() ? "feature_args" : "embedding_args"));
    }
    if (!taken_.insert(name).second) fail(field, fmt::format("{} has two roles", cite(name)));
    in_use_.insert(in_use_.end(), {source.feature_reference, source.table_reference});

    const auto values = source.feature.values.find(name);
    if (values != source.feature.values.end()) return {name, distribution(values->second)};
    const bool takes_any_id = source.table_reference.ends_with(kDynamicTable);
    return {name, {.high = takes_any_id ? kMostInt64 : *source.table.capacity}};
  }

  data::RandomFeature take_items() {
    if (benchmark_.item.empty()) fail("item_feature_name", "it must be set");
    data::RandomFeature items = take("item_feature_name", benchmark_.item);
    const FeatureArgs& feature = sources_[benchmark_.item].feature;
    // Retrieval needs an item to predict, and candidates need a history.
    spec_.min_length = config_.model.ranking ? config_.given.benchmark_candidates + 1 : 2;
    spec_.max_length = *feature.length;
    if (spec_.max_length < spec_.min_length) {
      fail("feature_args",
           fmt::format("the items' max_sequence_length is {}, and must be at least {}: a history "
                       "and what is predicted from it",
                       spec_.max_length, spec_.min_length));
    }
    if (feature.jagged) {
      spec_.lengths = feature.lengths.empty() ? data::Distribution{.high = spec_.max_length}
                                              : distribution(feature.lengths, feature.length);
    }
    return items;
  }

  data::RandomFeature take_actions() {
    data::RandomFeature actions = take("action_feature_name", benchmark_.action);
    const Source& item = sources_[benchmark_.item];
    const Source& action = sources_[benchmark_.action];
    const bool same_fixed_length = !item.feature.jagged && !action.feature.jagged &&
                                   item.feature.length == action.feature.length;
    if (item.feature_reference != action.feature_reference && !same_fixed_length) {
      fail("action_feature_name", "each item has an action, so give both the same FeatureArgs");
    }
    return actions;
  }

  data::RandomFeature take_context(const std::string& name) {
    data::RandomFeature context = take("contextual_feature_names", name);
    const FeatureArgs& feature = sources_[name].feature;
    if (feature.length != 1 || feature.jagged) {
      fail("contextual_feature_names",
           fmt::format("a context is one token, so {} needs max_sequence_length = 1 and "
                       "is_jagged = False",
                       cite(name)));
    }
    return context;
  }

  const Config& config_;
  const BenchmarkConfig& benchmark_;
  std::map<std::string, Source> sources_;
  std::set<std::string> table_names_, taken_;
  data::RandomLogSpec spec_;
  std::vector<std::string> in_use_;
};

}  // namespace

data::RandomLogSpec benchmark_spec(const Config& config) {
  return Reader(config).spec();
}

std::vector<std::string> instances_in_use(const Config& config) {
  return Reader(config).in_use();
}

}  // namespace hastu::config::keys
