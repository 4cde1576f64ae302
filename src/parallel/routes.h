// The element-wise work of a sharded look-up, for both devices.
#pragma once

#include <cstdint>

#include "core/device.h"
#include "core/random.h"
#include "embedding/kernels/thread_groups.h"

namespace hastu::parallel {

// The rank whose shard holds `key`. The hash is not one that a table uses within a shard.
HASTU_HOST_DEVICE int owner_of(int64_t key, int ranks) {
  return static_cast<int>(RandomKey(2).below(static_cast<uint64_t>(key), ranks));
}

// A batch's distinct keys, by number, and the place of each in this rank's send buffer, which has a
// segment for each replica. A key is sent by the rank of this replica that has its owner's
// tensor-parallel rank, and has no place on the others.
struct Routes {
  const int32_t* distinct;
  const int64_t* keys;
  const int32_t* occurrences;
  int ranks, tensor_parallel_size, tensor_parallel_rank;
  int32_t* places;

  HASTU_HOST_DEVICE bool has_place(int64_t number) const {
    return number < *distinct && places[number] != embedding::kNone;
  }
};

// Gives each key its place within its segment, and counts the keys of each segment.
struct CountKeys {
  Routes routes;
  int32_t* counts;  // [replicas], zeroed

  HASTU_HOST_DEVICE void operator()(int64_t number) const {
    if (number >= *routes.distinct) return;
    const int owner = owner_of(routes.keys[number], routes.ranks);
    routes.places[number] =
        owner % routes.tensor_parallel_size == routes.tensor_parallel_rank
            ? embedding::atomic::increment(counts[owner / routes.tensor_parallel_size])
            : embedding::kNone;
  }
};

struct PackKeys {
  Routes routes;
  const int32_t* starts;  // [replicas]: where each segment starts
  int64_t* keys;          // these two by place
  int32_t* repeats;

  HASTU_HOST_DEVICE void operator()(int64_t number) const {
    if (!routes.has_place(number)) return;
    const int64_t key = routes.keys[number];
    const int32_t place =
        routes.places[number] + starts[owner_of(key, routes.ranks) / routes.tensor_parallel_size];
    routes.places[number] = place;
    keys[place] = key;
    repeats[place] = routes.occurrences[number];
  }
};

// Copies rows between the order of the numbers and that of the places, 16 bytes a call. A row by
// number that has no place is filled with zeros.
struct MoveRows {
  struct alignas(16) Piece {
    float x, y, z, w;
  };

  Routes routes;
  bool to_places;
  int pieces;  // in a row
  Piece *by_number, *by_place;

  HASTU_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t number = index / pieces;
    if (!routes.has_place(number)) {
      if (!to_places) by_number[index] = {};
      return;
    }
    Piece& placed = by_place[int64_t{routes.places[number]} * pieces + index % pieces];
    if (to_places) {
      placed = by_number[index];
    } else {
      by_number[index] = placed;
    }
  }
};

namespace gpu {
template <class Work>
void run(const Device& device, int64_t count, const Work& work);
}  // namespace gpu

}  // namespace hastu::parallel
