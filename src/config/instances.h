// The classes of which a config has several instances: tables, features and distributions.
//
//   DynamicEmbeddingArgs.evict_strategy = "lfu"             # of every instance
//   item/DynamicEmbeddingArgs.admission_threshold = 2       # of @item/DynamicEmbeddingArgs()
//
// A Config keeps their bindings, and an instance is made from those when it is needed.
#pragma once

#include "config/config.h"
#include "config/key.h"
#include "data/datasets/distribution.h"

namespace hastu::config::keys {

inline const std::string kDynamicTable = "DynamicEmbeddingArgs";

// EmbeddingArgs has only the first five of DynamicEmbeddingArgs' fields.
struct TableArgs {
  std::vector<std::string> features;
  std::string name;
  std::optional<int64_t> capacity;
  std::optional<embedding::Optimizer> optimizer;
  std::string sharding = "None";

  std::optional<int64_t> gpu_bytes;
  std::optional<double> gpu_rows;
  std::optional<double> gpu_share;
  embedding::Eviction eviction = embedding::Eviction::kLru;
  int admission_threshold = 1;
  bool caching = false;
  std::string placement = "roundrobin";
};

struct FeatureArgs {
  std::vector<std::string> names;
  std::optional<int> length;
  bool jagged = false;
  std::string lengths;                        // a reference, or empty
  std::map<std::string, std::string> values;  // references, by feature
};

struct DistributionArgs {
  std::optional<data::Distribution::Kind> kind;
  std::optional<int64_t> low = 0;
  std::optional<int64_t> high;
  std::optional<double> mean, deviation, alpha;
};

// A reference is "scope/Class" or "Class".
std::string scope_of(const std::string& reference);
TableArgs table_args(const Config& config, const std::string& reference);
FeatureArgs feature_args(const Config& config, const std::string& reference);
DistributionArgs distribution_args(const Config& config, const std::string& reference);

// Whether the instance sees the binding: it is of that class, and of that scope or an outer one.
bool applies_to(const gin::Binding& binding, const std::string& reference);

// An instance of each class as the bindings of one scope make it, and the keys of all of them.
class Scope {
 public:
  Scope(const Config& config, const std::string& scope);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() = default;

  const Keys& keys() { return keys_; }  // they can set the instances

 private:
  TableArgs static_table_, dynamic_table_;
  FeatureArgs feature_;
  DistributionArgs distribution_;
  Keys keys_;
};

}  // namespace hastu::config::keys
