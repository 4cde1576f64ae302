#include "parallel/shards.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "core/error.h"
#include "embedding/kernels/directory.h"
#include "embedding/snapshot_fields.h"
#include "parallel/routes.h"

namespace hastu::parallel {
namespace {

using embedding::Snapshot;
using Indices = std::vector<size_t>;
using Scores = std::vector<int64_t>;

int64_t share_of(const char* name, int64_t total, int rank, int ranks) {
  if (total < ranks) {
    throw InputError(
        fmt::format("a table with a {} of {} cannot be shared by {} ranks", name, total, ranks));
  }
  return total / ranks + (rank < total % ranks ? 1 : 0);
}

// Entries of a list that has one for each of `keys`, or is empty.
template <class T>
std::vector<T> pick(const std::vector<T>& list, size_t keys, const Indices& indices) {
  if (list.empty()) return {};
  const size_t width = list.size() / keys;
  std::vector<T> picked(indices.size() * width);
  for (size_t to = 0; to < indices.size(); ++to) {
    std::copy_n(&list[indices[to] * width], width, &picked[to * width]);
  }
  return picked;
}

Indices owned(const std::vector<int64_t>& keys, int rank, int ranks) {
  Indices indices;
  for (size_t index = 0; index < keys.size(); ++index) {
    if (owner_of(keys[index], ranks) == rank) indices.push_back(index);
  }
  return indices;
}

// Keeps the `room` keys that are evicted last, and returns how many went. Empty scores are zeros.
int64_t keep_best(Indices& indices, int64_t room, const std::vector<int64_t>& keys,
                  const Scores& frequencies, const Scores& last_uses) {
  const int64_t excess = std::ssize(indices) - room;
  if (excess <= 0) return 0;
  std::ranges::sort(indices, std::greater(), [&](size_t index) {
    return std::tuple(frequencies.empty() ? 0 : frequencies[index],
                      last_uses.empty() ? 0 : last_uses[index], embedding::hash_of(keys[index]));
  });
  indices.resize(room);
  std::ranges::sort(indices);
  return excess;
}

Indices ascending(const std::vector<int64_t>& keys) {
  Indices indices(keys.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::sort(indices, {}, [&](size_t index) { return keys[index]; });
  return indices;
}

// A merge of the ranks' lists by their keys. A round ends at the lowest key that any rank reaches
// with its share of a piece.
template <class T>
void stream_merged(HostCommunicator& world, const std::vector<int64_t>& keys,
                   const std::vector<T>& list, int64_t width, int64_t piece_values,
                   const ByteSink& sink) {
  const int64_t share = std::max<int64_t>(piece_values / width / world.size(), 1);
  for (auto first = keys.begin();;) {
    std::vector<int64_t> reached;
    if (first != keys.end()) reached.push_back(first[std::min(share, keys.end() - first) - 1]);
    reached = world.all_gather(reached);
    if (reached.empty()) return;
    const auto end = std::upper_bound(first, keys.end(), std::ranges::min(reached));
    const auto values_at = [&](auto key) { return list.begin() + (key - keys.begin()) * width; };
    const Indices order = ascending(world.gather(std::vector(first, end)));
    const std::vector<T> piece =
        pick(world.gather(std::vector(values_at(first), values_at(end))), order.size(), order);
    sink(std::as_bytes(std::span(piece)));
    first = end;
  }
}

template <class T>
StreamedTensor merged_list(HostCommunicator& world, const std::string& name,
                           const std::vector<int64_t>& keys, const std::vector<T>& list,
                           int64_t piece_values) {
  const int64_t all_keys = world.all_reduce_sum(std::ssize(keys));
  const int64_t length = world.all_reduce_sum(std::ssize(list));
  const DType type = std::is_same_v<T, float> ? DType::kF32 : DType::kI64;
  return {{name, type, embedding::stored_shape(name, all_keys, length)},
          [=, &world, &keys, &list](const ByteSink& sink) {
            if (length > 0) stream_merged(world, keys, list, length / all_keys, piece_values, sink);
          }};
}

}  // namespace

embedding::TableConfig shard_config(const embedding::TableConfig& whole, bool holds_every_key,
                                    int rank, int ranks) {
  embedding::validate(whole);
  embedding::TableConfig shard = whole;
  const auto capacity = static_cast<double>(whole.capacity);
  if (holds_every_key) {
    // A shard's count of keys is binomial. The odds of one above this are under 10^-14.
    const double mean = capacity / ranks;
    shard.capacity = std::llround(std::min(mean + 8 * std::sqrt(mean) + 16, capacity));
  } else {
    shard.capacity = share_of("capacity", whole.capacity, rank, ranks);
  }
  if (whole.counter_capacity || !holds_every_key) {
    shard.counter_capacity =
        share_of("counter_capacity", embedding::counter_capacity_of(whole), rank, ranks);
  }
  if (whole.gpu_bytes) {
    const double share = static_cast<double>(shard.capacity) / capacity;
    shard.gpu_bytes = std::llround(std::min(static_cast<double>(*whole.gpu_bytes) * share, 0x1p62));
  }
  return shard;
}

Snapshot shard_of(const Snapshot& whole, const embedding::TableConfig& shard, int rank, int ranks) {
  embedding::validate(whole);
  Snapshot own{.batches = whole.batches, .steps = whole.steps};
  if (rank == 0) {  // the totals are sums over the ranks
    embedding::for_each_total([&](const char*, auto total) { own.*total = whole.*total; });
  }

  const Scores none;
  const bool by_frequency = shard.eviction == embedding::Eviction::kLfu;
  Indices keys = owned(whole.keys, rank, ranks);
  own.evicted += keep_best(keys, shard.capacity, whole.keys,
                           by_frequency ? whole.frequencies : none, whole.last_uses);
  embedding::for_each_key_list(
      [&](const char*, auto list) { own.*list = pick(whole.*list, whole.keys.size(), keys); });

  Indices counters = owned(whole.counter_keys, rank, ranks);
  keep_best(counters, embedding::counter_capacity_of(shard), whole.counter_keys, none,
            whole.counter_last_uses);
  embedding::for_each_counter_list([&](const char*, auto list) {
    own.*list = pick(whole.*list, whole.counter_keys.size(), counters);
  });
  return own;
}

std::vector<StreamedTensor> gathered_tensors(HostCommunicator& world, const Snapshot& own,
                                             int64_t piece_values) {
  std::vector<StreamedTensor> tensors;
  const auto merged_by = [&](const std::vector<int64_t>& keys) {
    return [&](const char* name, auto list) {
      tensors.push_back(merged_list(world, name, keys, own.*list, piece_values));
    };
  };
  embedding::for_each_key_list(merged_by(own.keys));
  embedding::for_each_counter_list(merged_by(own.counter_keys));
  embedding::for_each_total([&](const char* name, auto total) {
    if (total == &Snapshot::batches || total == &Snapshot::steps) return;  // the ranks agree
    const int64_t sum = world.all_reduce_sum(own.*total);
    tensors.push_back({{name, DType::kI64, {1}},
                       [sum](const ByteSink& sink) { sink(std::as_bytes(std::span(&sum, 1))); }});
  });
  return tensors;
}

embedding::Counts total_counts(HostCommunicator& world, const embedding::Counts& own) {
  return {world.all_reduce_sum(own.size), world.all_reduce_sum(own.inserted),
          world.all_reduce_sum(own.evicted), world.all_reduce_sum(own.overflowed)};
}

}  // namespace hastu::parallel
