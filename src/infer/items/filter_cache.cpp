#include "infer/items/filter_cache.h"

#include <algorithm>

namespace hastu::infer {
namespace {

constexpr int64_t kBitsOfCachedSets = int64_t{128} << 23;  // 128 MiB
constexpr int64_t kMostCachedSets = 1024;

}  // namespace

Allowed FilterCache::allowed_by(const Filter& filter) {
  Entry& entry = entry_of(filter.where);
  bring_up_to_date(entry);
  if (!filter.only) return entry.set;
  ItemSet listed(catalogue_.rows());
  for (const int32_t item : *filter.only) {
    if (!entry.set || entry.set->contains(item)) listed.insert(item);
  }
  // Queries that share a set share its copy on the device.
  if (!last_listed_ || *last_listed_ != listed) {
    last_listed_ = std::make_shared<const ItemSet>(std::move(listed));
  }
  return last_listed_;
}

FilterCache::Entry& FilterCache::entry_of(const std::string& where) {
  if (const auto found = by_text_.find(where); found != by_text_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
    return entries_.front();
  }
  Entry entry{.text = where};
  if (!where.empty()) entry.where = data::Where::parse(where, catalogue_.columns());
  const int64_t most =
      std::clamp<int64_t>(kBitsOfCachedSets / catalogue_.rows(), 4, kMostCachedSets);
  for (; std::ssize(entries_) >= most; entries_.pop_back()) by_text_.erase(entries_.back().text);
  entries_.push_front(std::move(entry));
  by_text_.emplace(entries_.front().text, entries_.begin());
  return entries_.front();
}

void FilterCache::bring_up_to_date(Entry& entry) const {
  const std::span<const int32_t> changed = catalogue_.changed();
  if (entry.era == catalogue_.era() && entry.changes == changed.size()) return;
  const data::Where* where = entry.where ? &*entry.where : nullptr;
  const int32_t rows = catalogue_.rows();
  const bool is_stale = entry.era != catalogue_.era();
  ItemSet set = is_stale ? catalogue_.offered(where) : entry.set ? *entry.set : ItemSet(rows, rows);
  for (const int32_t item : changed.subspan(is_stale ? changed.size() : entry.changes)) {
    if (catalogue_.is_offered(item, where)) {
      set.insert(item);
    } else {
      set.erase(item);
    }
  }
  if (!entry.set || *entry.set != set) {
    entry.set = set.count() == rows ? nullptr : std::make_shared<const ItemSet>(std::move(set));
  }
  entry.era = catalogue_.era();
  entry.changes = changed.size();
}

}  // namespace hastu::infer
