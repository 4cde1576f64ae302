// Which pages hold whose keys and values. This is bookkeeping on the host; page_memory.h has the
// pages themselves.
//
// An entry remembers the events that its pages were computed from, and a sequence reuses only as
// many as it starts with too. So nothing has to tell the cache of an edit, or of a window that
// slid.
//
//   for each sequence: cache.claim(sequence, rows_left);
//   placements = cache.place();    // evicts, restores and allocates
//   ...the pass, which must fill in the tokens that were not reused...
//   cache.release();               // or clear(), if the pass failed
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "infer/history.h"
#include "ops/batch.h"

namespace hastu::infer {

struct Totals {
  int64_t passes = 0;
  int64_t queries = 0;
  int64_t recalled = 0;       // further queries, of recent users, which needed no pass
  int64_t reused_tokens = 0;  // of histories
  int64_t stored_tokens = 0;
  int64_t offloaded = 0;  // these three are of histories
  int64_t restored = 0;
  int64_t dropped = 0;

  void operator+=(const Totals& more) {
    passes += more.passes;
    queries += more.queries;
    recalled += more.recalled;
    reused_tokens += more.reused_tokens;
    stored_tokens += more.stored_tokens;
    offloaded += more.offloaded;
    restored += more.restored;
    dropped += more.dropped;
  }
};

struct PageUse {
  int64_t device_pages = 0, device_pages_used = 0;
  int64_t host_pages = 0, host_pages_used = 0;
};

// All that the model reads of a history.
struct Sequence {
  std::string owner;  // picks the entry; a wrong guess costs time, and changes no answer
  // Its times are empty if the model reads none, and end with that of the next event if it reads
  // that too.
  IndexedHistory history;
  // Tokens depend on later ones, so their keys and values hold for this very sequence alone.
  bool entangled = false;
};

enum class Move { kToHost, kToDevice };
using PageIds = std::span<const int32_t>;

class PageCache {
 public:
  // Moves must take effect in the order of the calls, and before the pass.
  using Mover = std::function<void(Move, PageIds from, PageIds to)>;
  // Whether the device's first so many pages may be used. If not, entries are evicted instead.
  using MayUse = std::function<bool(int pages)>;

  PageCache(ops::SequenceLayout layout, int page_size, int device_pages, int host_pages,
            Mover mover, MayUse may_use = {});

  // Adds a sequence to the coming pass, and keeps its entry from being evicted. Returns how many of
  // its first events need not be stored again; if any, then nor need the contexts. Returns nothing,
  // and changes nothing, if more than `most_new` tokens would be left, or if the device's pages
  // cannot hold it beside the earlier claims.
  std::optional<int> claim(const Sequence& sequence, int most_new);
  // The pages of each claim. They last until release().
  std::vector<PageIds> place();
  void release();

  // Not between a claim and its release.
  void erase(const std::string& owner);
  void clear();

  PageUse page_use() const;
  Totals take_totals() { return std::exchange(totals_, {}); }  // since the last call

 private:
  struct Entry;
  using Entries = std::list<Entry>;
  enum class State { kOnDevice, kOnHost, kClaimed };
  struct Entry {
    Sequence sequence;
    std::vector<int32_t> pages, host_pages;
    State state = State::kClaimed;
    bool indexed = false;  // if not, it lasts for one pass
  };
  struct Tier {
    int capacity;
    std::vector<int32_t> free;
    Entries entries;  // least recently used first

    void reset();
    void take(size_t count, std::vector<int32_t>& pages);  // until `pages` has `count`
    void give_back(std::vector<int32_t>& pages, size_t kept = 0);
  };

  int record(const Entry& entry, int length, int reused);  // a claim, in events
  size_t pages_for(size_t tokens) const;
  Entries& list_of(const Entry& entry);
  bool open_more_pages();
  void evict_oldest();
  void remove(Entries::iterator entry);

  ops::SequenceLayout layout_;
  int page_size_;
  Mover mover_;
  MayUse may_use_;
  Tier device_, host_;
  int unopened_;  // the device's last pages, which are at the bottom of its free list
  Entries claimed_;
  std::unordered_map<std::string, Entries::iterator> index_;
  std::vector<const Entry*> claims_;
  size_t claimed_pages_ = 0;
  Totals totals_;
};

}  // namespace hastu::infer
