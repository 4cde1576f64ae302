// The kernels of a GPU's search; search_cuda.cpp says how they follow each other. They only queue
// their work, and every pointer is to memory that the device can reach.
#pragma once

#include "ops/topk/search.h"

namespace hastu::ops::gpu {

// One user's SearchQuery.
struct Restrictions {
  const int32_t* excluded;
  const uint32_t* allowed;
  int32_t* table;  // the excluded items again, as a hash set with linear probing
  int32_t excluded_count;
  uint32_t table_size;

  static constexpr int32_t kFree = -1;

  HASTU_HOST_DEVICE uint32_t first_slot(int32_t item) const {
    return static_cast<uint32_t>(uint64_t{item * 0x9e3779b9U} * table_size >> 32);
  }
  HASTU_HOST_DEVICE uint32_t next_slot(uint32_t slot) const {
    return slot + 1 < table_size ? slot + 1 : 0;
  }
  HASTU_HOST_DEVICE bool excludes(int32_t item) const {
    if (excluded_count == 0) return false;
    uint32_t slot = first_slot(item);
    while (table[slot] != item && table[slot] != kFree) slot = next_slot(slot);
    return table[slot] == item;
  }
};

// A user and a threshold, which a scan compares with every item.
struct Probe {
  ScoredItem threshold;
  int32_t user;
  int32_t top;
  int32_t sample_rank;  // the place in the sample whose score is to be the threshold
  int32_t reaching;     // counts the items that are not below the threshold
  int32_t above;        // counts those that are above it for certain
};

// The lowest threshold. Only the rows that a scan passes over score less.
inline constexpr float kNoThreshold = -1e30F;

struct Scan {
  UnitVectors::View items, users;
  bool with_priors;
  const Restrictions* restrictions;  // [users]
  const uint32_t* allowed;           // what all the probes allow, if they agree; or null
  Probe* probes;
  int probe_count;
};

// One pair of items from each run of `stride` pairs, at a place that looks random.
struct Sample {
  int32_t stride;
  int32_t slots;  // a multiple of UnitVectors::kTileRows, so the last ones are past the catalogue
  float* scores;  // [probes, slots]
  bool has_lower_bounds;  // for a threshold that must not be too high; else the coarse scores

  HASTU_HOST_DEVICE uint32_t item_at(uint32_t slot) const {
    const uint32_t run = slot / 2;
    return 2 * (run * stride + static_cast<uint32_t>(uint64_t{run * 0x9e3779b9U} * stride >> 32)) +
           slot % 2;
  }
  // The one slot that may hold it.
  HASTU_HOST_DEVICE uint32_t slot_for(uint32_t item) const {
    return item / 2 / stride * 2 + item % 2;
  }
};

// Each probe's items that reached its threshold, as many as there is room for.
struct Lists {
  ScoredItem* entries;  // [probes, room]
  int32_t room;
};

// The most entries that select_best() also sorts.
inline constexpr int kMostSorted = 4096;

void hash_exclusions(const Device& device, const Restrictions* restrictions, int users);

void score_sample(const Device& device, const Scan& scan, const Sample& sample);

// Raises each threshold to the `sample_rank`-th best of those that its restrictions leave.
void set_thresholds(const Device& device, const Scan& scan, const Sample& sample);

// Scores finely the items that may reach the thresholds, and counts and lists those that do.
void collect(const Device& device, const Scan& scan, const Lists& lists);

// Writes each list's `top` best to best[probe * stride ...], and copies the probes to `finished`.
void select_best(const Device& device, const Scan& scan, const Lists& lists, ScoredItem* best,
                 int stride, Probe* finished);

// Counts by the coarse scores, exclusions included. Every probe allows what the scan does.
void count_coarsely(const Device& device, const Scan& scan);
void uncount_excluded(const Device& device, const Scan& scan);

struct Pair {
  int32_t user, item;
};
void score_pairs(const Device& device, const Scan& scan, const Pair* pairs, int64_t count,
                 float* scores);

}  // namespace hastu::ops::gpu
