#include "embedding/delta.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "embedding/snapshot_fields.h"

namespace hastu::embedding {
namespace {

struct Source {
  bool from_delta;
  size_t index;
};

// Where each entry of the result comes from, by ascending key.
std::vector<Source> merge_order(const std::vector<int64_t>& base,
                                const std::vector<int64_t>& changed,
                                const std::vector<int64_t>& removed) {
  std::vector<Source> order;
  order.reserve(base.size() + changed.size());
  size_t next = 0;
  for (size_t index = 0; index < base.size(); ++index) {
    while (next < changed.size() && changed[next] < base[index]) order.push_back({true, next++});
    const bool replaced = next < changed.size() && changed[next] == base[index];
    if (!replaced && !std::ranges::binary_search(removed, base[index]))
      order.push_back({false, index});
  }
  while (next < changed.size()) order.push_back({true, next++});
  return order;
}

// A visitor that merges one of the lists that belong to `keys`.
auto merger(const Snapshot& base, const Snapshot& changed, std::vector<int64_t> Snapshot::*keys,
            const std::vector<int64_t>& removed, Snapshot& result) {
  return [&, keys, order = merge_order(base.*keys, changed.*keys, removed)](const char* name,
                                                                            auto list) {
    const auto values_a_key = [&](const Snapshot& snapshot) {
      return (snapshot.*list).size() / std::max<size_t>((snapshot.*keys).size(), 1);
    };
    const size_t values = values_a_key((changed.*keys).empty() ? base : changed);
    if (order.size() > (changed.*keys).size() && values_a_key(base) != values) {
      throw InputError(fmt::format("a delta has {} {} a key, but what it follows has {}", values,
                                   name, values_a_key(base)));
    }
    auto& merged = result.*list;
    merged.reserve(order.size() * values);
    for (const Source& source : order) {
      const auto first =
          ((source.from_delta ? changed : base).*list).begin() + source.index * values;
      merged.insert(merged.end(), first, first + values);
    }
  };
}

}  // namespace

Snapshot applied(const Snapshot& base, const Delta& delta) {
  Snapshot result;
  for_each_key_list(merger(base, delta.changed, &Snapshot::keys, delta.removed_keys, result));
  for_each_counter_list(
      merger(base, delta.changed, &Snapshot::counter_keys, delta.removed_counter_keys, result));
  for_each_total([&](const char*, auto total) { result.*total = delta.changed.*total; });
  return result;
}

}  // namespace hastu::embedding
