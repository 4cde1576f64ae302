// The hash map from keys to slots, with each slot's eviction score. A table has one directory for
// the keys that have rows, and one for those that wait for admission.
//
// Slots are used from 0 up, and an evicted key's slot goes straight to a new key. Each bucket is a
// chain of slots, so no key is reserved as a mark, no bucket fills up, and nothing is ever rebuilt.
#pragma once

#include <cstdint>

#include "core/random.h"
#include "embedding/kernels/thread_groups.h"

namespace hastu::embedding {

// No two keys have the same hash.
HASTU_HOST_DEVICE uint64_t hash_of(int64_t key) {
  return RandomKey(0).bits(static_cast<uint64_t>(key));
}

HASTU_HOST_DEVICE uint32_t bucket_of(int64_t key, uint32_t buckets) {
  return RandomKey(1).below(static_cast<uint64_t>(key), buckets);
}

// Keys are evicted in the order of these fields. Under LRU, `frequency` is 0.
struct Score {
  uint64_t frequency, last_use, hash;
};

struct DirectoryState {
  int32_t size;
  int32_t shortlist_size;
  Score shortlist_ceiling;
  int64_t inserted, evicted, overflowed;
};

struct Directory {
  static constexpr int64_t kEvicting = -1;  // the last use of a slot that is about to be unlinked

  int32_t capacity;
  uint32_t buckets;
  bool by_frequency;
  int32_t* heads;                           // [buckets]
  int32_t* next;                            // [capacity]
  int64_t *keys, *frequencies, *last_uses;  // [capacity]
  int32_t shortlist_capacity;
  int32_t* shortlist;  // see eviction.h
  DirectoryState* state;

  HASTU_HOST_DEVICE int32_t find(int64_t key) const {
    int32_t slot = heads[bucket_of(key, buckets)];
    while (slot != kNone && keys[slot] != key) slot = next[slot];
    return slot;
  }

  // Finds the key, and adds to its scores.
  HASTU_HOST_DEVICE int32_t use(int64_t key, int32_t occurrences, int64_t now) const {
    const int32_t slot = find(key);
    if (slot != kNone) {
      frequencies[slot] += occurrences;
      last_uses[slot] = now;
    }
    return slot;
  }

  // Many threads may link at once, while none finds or unlinks.
  HASTU_HOST_DEVICE void link(int32_t slot) const {
    next[slot] = atomic::exchange(heads[bucket_of(keys[slot], buckets)], slot);
  }

  // All victims are unlinked at once, without locks: of consecutive victims in a chain, the first
  // takes them all out, so each link has one writer. The others may find themselves gone already.
  HASTU_HOST_DEVICE void unlink(int32_t slot) const {
    int32_t* link_to = &heads[bucket_of(keys[slot], buckets)];
    bool follows_victim = false;
    for (int32_t at = *link_to; at != slot; at = *link_to) {
      if (at == kNone) return;
      follows_victim = last_uses[at] == kEvicting;
      link_to = &next[at];
    }
    if (follows_victim) return;
    int32_t survivor = next[slot];
    while (survivor != kNone && last_uses[survivor] == kEvicting) survivor = next[survivor];
    *link_to = survivor;
  }

  HASTU_HOST_DEVICE uint64_t scored_frequency(int32_t slot) const {
    return by_frequency ? frequencies[slot] : 0;
  }

  HASTU_HOST_DEVICE bool scores_at_most(int32_t slot, const Score& score) const {
    const uint64_t frequency = scored_frequency(slot);
    if (frequency != score.frequency) return frequency < score.frequency;
    const uint64_t last_use = last_uses[slot];
    if (last_use != score.last_use) return last_use < score.last_use;
    return hash_of(keys[slot]) <= score.hash;
  }
};

// Links the slots of a directory whose keys have just been written.
struct LinkSlots {
  Directory directory;

  HASTU_HOST_DEVICE void operator()(int32_t slot) const { directory.link(slot); }
};

}  // namespace hastu::embedding
