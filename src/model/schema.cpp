#include "model/schema.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace hastu::model {
namespace {

int count_features(const Schema& schema, Scope scope, Combine combine) {
  return static_cast<int>(std::ranges::count_if(schema.features, [&](const Feature& feature) {
    return feature.scope == scope && feature.combine == combine;
  }));
}

void check_pair(const Feature& one, const Feature& other) {
  if (one.name == other.name && one.scope == other.scope) {
    throw InputError("two features are named {}", cite(one.name));
  }
  const bool share = one.is_dynamic() && other.is_dynamic() && one.table.name == other.table.name;
  if (share && (one.scope != Scope::kUser || other.scope != Scope::kUser)) {
    throw InputError("two tables are named {}, and only contexts can share one",
                     cite(one.table.name));
  }
}

}  // namespace

bool Schema::has(Scope scope) const {
  return std::ranges::count(features, scope, &Feature::scope) > 0;
}

bool Schema::has(Storage storage) const {
  return std::ranges::count(features, storage, &Feature::storage) > 0;
}

bool Schema::sums() const {
  return count_features(*this, Scope::kEvent, Combine::kSum) > 0;
}

int Schema::context_tokens() const {
  return count_features(*this, Scope::kUser, Combine::kToken);
}

int Schema::tokens_per_event() const {
  return 1 + count_features(*this, Scope::kEvent, Combine::kToken);
}

int Schema::terms_per_token() const {
  return 1 + count_features(*this, Scope::kEvent, Combine::kSum) +
         count_features(*this, Scope::kDetail, Combine::kSum);
}

void check(const Schema& schema) {
  const std::vector<Feature>& features = schema.features;
  if (std::ranges::count(features, Scope::kItem, &Feature::scope) != 1 ||
      schema.item().scope != Scope::kItem) {
    throw InputError("a schema starts with the item's ID, and has no other feature of the item");
  }
  for (auto feature = features.begin(); feature != features.end(); ++feature) {
    if (feature->values < 1) {
      throw InputError("the feature {} needs at least one value, got {}", cite(feature->name),
                       feature->values);
    }
    if (feature->combine == Combine::kSum &&
        (feature->scope == Scope::kItem || feature->scope == Scope::kUser)) {
      throw InputError("only a feature of the event can be summed, and {} is none",
                       cite(feature->name));
    }
    for (auto earlier = features.begin(); earlier != feature; ++earlier) {
      check_pair(*earlier, *feature);
    }
  }
  if ((schema.item_width > 0) != (schema.context_width > 0)) {
    throw InputError("set both of the tables' widths or neither, got {} and {}", schema.item_width,
                     schema.context_width);
  }
}

}  // namespace hastu::model
