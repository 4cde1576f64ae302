#include "config/instances.h"

#include "config/keys.h"
#include "core/error.h"

namespace hastu::config::keys {
namespace {

constexpr int64_t kMostRows = int64_t{1} << 40;
constexpr Range kRows{0, kMostRows, "of at least 0 and below 2^40"};
constexpr const char* kShardedByHash =
    "every table is shared out among the ranks by the hash of its keys";

Key gpu_share(std::string name, std::optional<double>& field) {
  Key key = real(std::move(name), field, kNonNegative);
  key.set = [&field, set_share = key.set](const gin::Value& value) {
    set_share(value);
    if (field > 1) throw InputError("must be from 0 to 1");
  };
  return key;
}

Keys static_table_keys(TableArgs& table, const std::string& type) {
  using embedding::Optimizer;
  return {
      texts(type + ".feature_names", table.features),
      text(type + ".table_name", table.name),
      integer(type + ".item_vocab_size_or_capacity", table.capacity, 1, kMostRows),
      choice(type + ".optimizer_str", table.optimizer,
             {R"("adam")", R"("sgd")", R"("rowwise_adagrad")", "None"},
             {Optimizer::kAdam, Optimizer::kSgd, Optimizer::kRowwiseAdagrad, std::nullopt}),
      word(type + ".sharding_type", table.sharding, {"data_parallel", "model_parallel", "None"})
          .changeable()
          .unused(kShardedByHash),
  };
}

Keys dynamic_table_keys(TableArgs& table) {
  using embedding::Eviction;
  const std::string& type = kDynamicTable;
  const std::string bytes_win = table.gpu_bytes ? "global_hbm_for_values takes its place" : "";
  Keys keys = static_table_keys(table, type);
  keys.insert(
      keys.end(),
      {
          choice(type + ".evict_strategy", table.eviction, {R"("lru")", R"("lfu")"},
                 {Eviction::kLru, Eviction::kLfu}),
          integer(type + ".admission_threshold", table.admission_threshold, 1, kMostInt),
          integer(type + ".global_hbm_for_values", table.gpu_bytes, 0, kMostInt64).changeable(),
          real(type + ".item_vocab_gpu_capacity", table.gpu_rows, kRows)
              .changeable()
              .unused(bytes_win),
          gpu_share(type + ".item_vocab_gpu_capacity_ratio", table.gpu_share)
              .changeable()
              .unused(bytes_win)
              .unused_if(table.gpu_rows.has_value(), "item_vocab_gpu_capacity takes its place"),
          flag(type + ".caching", table.caching)
              .changeable()
              .unused("a table has one way to keep rows in host memory, which changes no result"),
          word(type + ".dist_type", table.placement,
               {"roundrobin", "continuous", "hash_roundrobin"})
              .changeable()
              .unused(kShardedByHash),
      });
  return keys;
}

Keys static_keys(TableArgs& table) {
  return static_table_keys(table, "EmbeddingArgs");
}

Key distribution(std::string name, std::string& field) {
  return {std::move(name), [&field] { return field.empty() ? "None" : "@" + field + "()"; },
          [&field](const gin::Value& value) {
            field = is_none(value) ? "" : reference_in(value, {"RandomDistribution"});
          }};
}

Key distributions(std::string name, std::map<std::string, std::string>& field) {
  return {std::move(name),
          [&field] {
            gin::Value::Dict dict;
            for (const auto& [feature, reference] : field) {
              dict.keys.push_back({feature});
              dict.values.push_back({gin::Value::Reference{reference}});
            }
            return field.empty() ? "None" : gin::to_string({dict});
          },
          [&field](const gin::Value& value) {
            field.clear();
            if (is_none(value)) return;
            const auto* dict = value.as<gin::Value::Dict>();
            if (dict == nullptr) throw InputError("must be a dict with features' names as keys");
            const gin::Value::List features = list_in({dict->keys});
            for (size_t index = 0; index < features.size(); ++index) {
              field[text_in(features[index])] =
                  reference_in(dict->values[index], {"RandomDistribution"});
            }
          }};
}

Keys feature_keys(FeatureArgs& feature) {
  return {
      texts("FeatureArgs.feature_names", feature.names),
      integer("FeatureArgs.max_sequence_length", feature.length, 1, kMaxSequenceLength),
      flag("FeatureArgs.is_jagged", feature.jagged),
      distribution("FeatureArgs.seqlen_dist", feature.lengths)
          .unused_if(!feature.jagged, "is_jagged is False, so all sequences have the full length"),
      distributions("FeatureArgs.value_dists", feature.values),
  };
}

Keys distribution_keys(DistributionArgs& args) {
  using Kind = data::Distribution::Kind;
  const bool lacks_moments = args.kind == Kind::kUniform || args.kind == Kind::kZipf;
  const std::string no_moments = lacks_moments ? "it is for normal and lognormal ones" : "";
  return {
      choice("RandomDistribution.dist_type", args.kind,
             {R"("uniform")", R"("normal")", R"("zipf")", R"("lognormal")", "None"},
             {Kind::kUniform, Kind::kNormal, Kind::kZipf, Kind::kLogNormal, std::nullopt}),
      integer("RandomDistribution.low", args.low, 0, kMostInt64),
      integer("RandomDistribution.high", args.high, 0, kMostInt64),
      real("RandomDistribution.mean", args.mean, kAnySize).unused(no_moments),
      real("RandomDistribution.std", args.deviation, kPositive).unused(no_moments),
      real("RandomDistribution.alpha", args.alpha, kPositive)
          .unused_if(args.kind && args.kind != Kind::kZipf, "it is for zipf distributions"),
  };
}

// As in gin, the bindings of "a/b/" come after those of "a/", and those after the unscoped ones.
template <class Args>
Args instance(const Config& config, const std::string& scope, Keys (*keys_of)(Args&)) {
  Args args;
  const Keys keys = keys_of(args);
  const std::string path = scope.empty() ? "" : scope + '/';
  for (size_t end = 0; end <= path.size(); ++end) {
    if (end > 0 && path[end - 1] != '/') continue;
    for (const Key& key : keys) {
      const auto binding = config.given.instances.find(path.substr(0, end) + key.name);
      if (binding != config.given.instances.end()) assign(key, binding->second);
    }
  }
  return args;
}

}  // namespace

std::string scope_of(const std::string& reference) {
  const size_t slash = reference.rfind('/');
  return slash == std::string::npos ? "" : reference.substr(0, slash);
}

TableArgs table_args(const Config& config, const std::string& reference) {
  return instance(config, scope_of(reference),
                  reference.ends_with(kDynamicTable) ? dynamic_table_keys : static_keys);
}

FeatureArgs feature_args(const Config& config, const std::string& reference) {
  return instance(config, scope_of(reference), feature_keys);
}

DistributionArgs distribution_args(const Config& config, const std::string& reference) {
  return instance(config, scope_of(reference), distribution_keys);
}

bool applies_to(const gin::Binding& binding, const std::string& reference) {
  return binding.key.starts_with(reference.substr(reference.rfind('/') + 1) + '.') &&
         (binding.scope.empty() || reference.starts_with(binding.scope + '/'));
}

Scope::Scope(const Config& config, const std::string& scope)
    : static_table_(instance(config, scope, static_keys)),
      dynamic_table_(instance(config, scope, dynamic_table_keys)),
      feature_(instance(config, scope, feature_keys)),
      distribution_(instance(config, scope, distribution_keys)) {
  for (const Keys& keys : {dynamic_table_keys(dynamic_table_), static_keys(static_table_),
                           feature_keys(feature_), distribution_keys(distribution_)}) {
    keys_.insert(keys_.end(), keys.begin(), keys.end());
  }
}

}  // namespace hastu::config::keys
