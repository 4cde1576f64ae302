#include "infer/cache/page_cache.h"

#include <algorithm>
#include <numeric>

#include "core/portable.h"

namespace hastu::infer {
namespace {

// The index of the first value in which they differ, if any does before one of them ends.
template <class T>
std::optional<int> first_difference(const std::vector<T>& one, const std::vector<T>& other) {
  const size_t common = std::min(one.size(), other.size());
  if (std::equal(one.begin(), one.begin() + common, other.begin())) return std::nullopt;  // faster
  return static_cast<int>(std::ranges::mismatch(one, other).in1 - one.begin());
}

// A context is a column of one value, so another context leaves no event to reuse. The latest
// `suffix` events attend to more than they do once others follow.
int reusable_events(const Sequence& held, const Sequence& wanted, int suffix) {
  const IndexedHistory& old = held.history;
  const IndexedHistory& now = wanted.history;
  int events = std::min(old.length(), now.length());
  if (old.length() != now.length()) events = std::max(events - suffix, 0);
  for (size_t feature = 0; feature < now.values.size(); ++feature) {
    events = std::min(events,
                      first_difference(old.values[feature], now.values[feature]).value_or(events));
  }
  if (const std::optional<int> time = first_difference(old.times, now.times)) {
    const bool reads_next_time = std::ssize(now.times) > now.length();
    events = std::clamp(*time - (reads_next_time ? 1 : 0), 0, events);
  }
  const bool same = events == old.length() && events == now.length();
  return !same && (held.entangled || wanted.entangled) ? 0 : events;
}

}  // namespace

void PageCache::Tier::reset() {
  entries.clear();
  free.resize(capacity);
  std::iota(free.rbegin(), free.rend(), 0);
}

void PageCache::Tier::take(size_t count, std::vector<int32_t>& pages) {
  const auto taken = static_cast<ptrdiff_t>(count - pages.size());
  pages.insert(pages.end(), free.rbegin(), free.rbegin() + taken);
  free.erase(free.end() - taken, free.end());
}

void PageCache::Tier::give_back(std::vector<int32_t>& pages, size_t kept) {
  if (pages.size() <= kept) return;
  free.insert(free.end(), pages.rbegin(), pages.rend() - static_cast<ptrdiff_t>(kept));
  pages.resize(kept);
}

PageCache::PageCache(ops::SequenceLayout layout, int page_size, int device_pages, int host_pages,
                     Mover mover, MayUse may_use)
    : layout_(layout),
      page_size_(page_size),
      mover_(std::move(mover)),
      may_use_(std::move(may_use)),
      device_{device_pages},
      host_{host_pages},
      unopened_(may_use_ ? device_pages : 0) {
  clear();
}

std::optional<int> PageCache::claim(const Sequence& sequence, int most_new) {
  const int length = sequence.history.length();
  const auto found = length > 0 ? index_.find(sequence.owner) : index_.end();
  const bool known = found != index_.end();
  const bool busy = known && found->second->state == State::kClaimed;
  int reused =
      known ? reusable_events(found->second->sequence, sequence, layout_.suffix_events) : 0;

  // Every layer stores before it attends, so a claim can read what an earlier one is yet to write.
  if (busy && reused == length) {
    if (most_new < 0) return {};
    return record(*found->second, length, reused);
  }
  if (busy) reused = 0;
  const int tokens = layout_.history_tokens(length);
  const int kept = layout_.cached_tokens(reused);
  const size_t pages = claimed_pages_ + pages_for(tokens);
  if (tokens - kept > most_new || pages > static_cast<size_t>(device_.capacity)) return {};
  claimed_pages_ = pages;

  if (known && !busy) {
    claimed_.splice(claimed_.end(), list_of(*found->second), found->second);
  } else {
    claimed_.push_back({.indexed = !known && length > 0});
    if (claimed_.back().indexed) index_.emplace(sequence.owner, std::prev(claimed_.end()));
  }
  Entry& entry = claimed_.back();
  if (reused == 0 || reused != length || entry.sequence.history.length() != length) {
    entry.sequence = Sequence(sequence);  // a new copy, which keeps no room from a longer one
  }
  entry.state = State::kClaimed;
  device_.give_back(entry.pages, pages_for(kept));
  host_.give_back(entry.host_pages, pages_for(kept));
  return record(entry, length, reused);
}

std::vector<PageIds> PageCache::place() {
  for (Entry& entry : claimed_) {
    const size_t pages = pages_for(layout_.history_tokens(entry.sequence.history.length()));
    while (entry.pages.size() + device_.free.size() - unopened_ < pages) {
      if (!open_more_pages()) evict_oldest();
    }
    device_.take(pages, entry.pages);
    if (entry.host_pages.empty()) continue;
    mover_(Move::kToDevice, entry.host_pages, PageIds(entry.pages).first(entry.host_pages.size()));
    host_.give_back(entry.host_pages);
    ++totals_.restored;
  }
  std::vector<PageIds> placed;
  placed.reserve(claims_.size());
  for (const Entry* entry : claims_) placed.emplace_back(entry->pages);
  return placed;
}

void PageCache::release() {
  ++totals_.passes;
  while (!claimed_.empty()) {
    if (claimed_.front().indexed) {
      claimed_.front().state = State::kOnDevice;
      device_.entries.splice(device_.entries.end(), claimed_, claimed_.begin());
    } else {
      remove(claimed_.begin());
    }
  }
  claims_.clear();
  claimed_pages_ = 0;
}

void PageCache::erase(const std::string& owner) {
  if (const auto found = index_.find(owner); found != index_.end()) remove(found->second);
}

void PageCache::clear() {
  index_.clear();
  claimed_.clear();
  claims_.clear();
  claimed_pages_ = 0;
  device_.reset();
  host_.reset();
}

PageUse PageCache::page_use() const {
  return {device_.capacity, device_.capacity - std::ssize(device_.free), host_.capacity,
          host_.capacity - std::ssize(host_.free)};
}

int PageCache::record(const Entry& entry, int length, int reused) {
  claims_.push_back(&entry);
  ++totals_.queries;
  totals_.reused_tokens += layout_.cached_tokens(reused);
  totals_.stored_tokens += layout_.history_tokens(length) - layout_.cached_tokens(reused);
  return reused;
}

size_t PageCache::pages_for(size_t tokens) const {
  return ceil_div(tokens, static_cast<size_t>(page_size_));
}

PageCache::Entries& PageCache::list_of(const Entry& entry) {
  if (entry.state == State::kClaimed) return claimed_;
  return entry.state == State::kOnHost ? host_.entries : device_.entries;
}

bool PageCache::open_more_pages() {
  const int open = device_.capacity - unopened_;
  const int more = std::min(open / 16 + 1, unopened_);
  if (more == 0 || (!device_.entries.empty() && !may_use_(open + more))) return false;
  unopened_ -= more;
  return true;
}

void PageCache::evict_oldest() {
  const auto oldest = device_.entries.begin();
  const size_t pages = oldest->pages.size();
  const bool could_fit = pages <= static_cast<size_t>(host_.capacity);
  while (could_fit && host_.free.size() < pages && !host_.entries.empty()) {
    remove(host_.entries.begin());
    ++totals_.dropped;
  }
  if (host_.free.size() < pages) {
    remove(oldest);
    ++totals_.dropped;
    return;
  }
  host_.take(pages, oldest->host_pages);
  mover_(Move::kToHost, oldest->pages, oldest->host_pages);
  device_.give_back(oldest->pages);
  oldest->state = State::kOnHost;
  host_.entries.splice(host_.entries.end(), device_.entries, oldest);
  ++totals_.offloaded;
}

void PageCache::remove(Entries::iterator entry) {
  device_.give_back(entry->pages);
  host_.give_back(entry->host_pages);
  if (entry->indexed) index_.erase(entry->sequence.owner);
  list_of(*entry).erase(entry);
}

}  // namespace hastu::infer
