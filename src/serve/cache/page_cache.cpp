#include "serve/cache/page_cache.h"

#include <algorithm>
#include <numeric>

#include "core/portable.h"

namespace hastu::serve {
namespace {

int reusable_tokens(const Sequence& held, const Sequence& wanted) {
  const auto [held_end, wanted_end] = std::ranges::mismatch(held.tokens, wanted.tokens);
  const bool same = held_end == held.tokens.end() && wanted_end == wanted.tokens.end();
  if (!same && (held.entangled || wanted.entangled)) return 0;
  return static_cast<int>(wanted_end - wanted.tokens.begin());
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

PageCache::PageCache(int page_size, int device_pages, int host_pages, Mover mover)
    : page_size_(page_size), mover_(std::move(mover)), device_{device_pages}, host_{host_pages} {
  clear();
}

std::optional<int> PageCache::claim(const Sequence& sequence, int most_new) {
  const auto length = static_cast<int>(sequence.tokens.size());
  const auto found = length > 0 ? index_.find(sequence.owner) : index_.end();
  const bool known = found != index_.end();
  const bool busy = known && found->second->state == State::kClaimed;
  int reused = known ? reusable_tokens(found->second->sequence, sequence) : 0;

  // Every layer stores before it attends, so a claim can read what an earlier one is yet to write.
  if (busy && reused == length) {
    if (most_new < 0) return {};
    return record(*found->second, length, reused);
  }
  if (busy) reused = 0;
  const size_t pages = claimed_pages_ + pages_for(length);
  if (length - reused > most_new || pages > static_cast<size_t>(device_.capacity)) return {};
  claimed_pages_ = pages;

  if (known && !busy) {
    claimed_.splice(claimed_.end(), list_of(*found->second), found->second);
  } else {
    claimed_.push_back({.sequence = {.owner = sequence.owner}, .indexed = !known && length > 0});
    if (claimed_.back().indexed) index_.emplace(sequence.owner, std::prev(claimed_.end()));
  }
  Entry& entry = claimed_.back();
  std::vector<Token>& tokens = entry.sequence.tokens;
  tokens.resize(reused);
  tokens.insert(tokens.end(), sequence.tokens.begin() + reused, sequence.tokens.end());
  if (tokens.capacity() > 2 * tokens.size()) tokens.shrink_to_fit();
  entry.sequence.entangled = sequence.entangled;
  entry.state = State::kClaimed;
  device_.give_back(entry.pages, pages_for(reused));
  host_.give_back(entry.host_pages, pages_for(reused));
  return record(entry, length, reused);
}

std::vector<PageIds> PageCache::place() {
  for (Entry& entry : claimed_) {
    const size_t pages = pages_for(entry.sequence.tokens.size());
    while (entry.pages.size() + device_.free.size() < pages) evict_oldest();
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
  totals_.reused_tokens += reused;
  totals_.stored_tokens += length - reused;
  return reused;
}

size_t PageCache::pages_for(size_t tokens) const {
  return ceil_div(tokens, static_cast<size_t>(page_size_));
}

PageCache::Entries& PageCache::list_of(const Entry& entry) {
  if (entry.state == State::kClaimed) return claimed_;
  return entry.state == State::kOnHost ? host_.entries : device_.entries;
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

}  // namespace hastu::serve
