// A GPU's search. For the best items:
//
//   score a sample -> set the thresholds -> scan, and list the items that reach them -> select
//
// A threshold is a guess, from the sample, at a score a little below the k-th best. If it was too
// high, or so low that a list overflowed, that probe goes round again with a better one; both are
// rare. A small catalogue is its own sample.
//
// For counts, one scan counts the coarse scores, and a second counts finely for the few thresholds
// that may be within the depth.
#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "core/host_memory.h"
#include "core/structs.h"
#include "ops/topk/scan.h"

namespace hastu::ops::gpu {
namespace {

constexpr int64_t kSampleItems = 1 << 15;
constexpr int64_t kMostSampleScores = 1 << 25;
constexpr int64_t kMostListEntries = 1 << 25;
constexpr int64_t kMostCountedProbes = 1 << 13;
constexpr uint32_t kSlotsOfAnExclusion = 2;

// Pinned memory, which grows to the largest size that is asked of it, and with `mirrored` a copy
// in the device's. Growing loses the content.
class Pinned {
 public:
  Pinned(const Device& device, bool mirrored) : arena_(device), mirrored_(mirrored) {
    reserve(1 << 20);
  }

  void reserve(size_t bytes) {
    if (bytes <= bytes_) return;
    const Device device = arena_.device();
    device.synchronize();
    bytes_ = 0;
    host_ = allocate_host(device, 2 * bytes);
    arena_ = Arena(device);
    if (mirrored_)
      mirror_ =
          allocate_structs<std::byte>(arena_, 2 * static_cast<int64_t>(bytes)).data<std::byte>();
    bytes_ = 2 * bytes;
  }

  template <class T>
  T* at(size_t byte) const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(host_.get()) + byte);
  }
  template <class T>
  T* mirror_of(T* on_host) const {
    return reinterpret_cast<T*>(mirror_ +
                                (reinterpret_cast<std::byte*>(on_host) - at<std::byte>(0)));
  }
  void upload(size_t bytes) const { arena_.device().copy(mirror_, host_.get(), bytes); }
  void download(size_t bytes) const { arena_.device().copy(host_.get(), mirror_, bytes); }

 private:
  Arena arena_;
  bool mirrored_;
  size_t bytes_ = 0;
  std::shared_ptr<void> host_;
  std::byte* mirror_ = nullptr;
};

// Otherwise `top` items of the sample reach its threshold for certain.
bool is_guessed(const Probe& probe) {
  return probe.sample_rank < probe.top;
}

class GpuSearch : public Search {
 public:
  GpuSearch(Arena& arena, const UnitVectors& items, const UnitVectors& users, int most_top)
      : device_(arena.device()),
        scan_{.items = items.view(), .users = users.view()},
        inputs_(device_, /*mirrored=*/true),
        counters_(device_, /*mirrored=*/true),
        outputs_(device_, /*mirrored=*/false) {
    const int64_t size = std::max(items.size(), 1);
    sample_.stride = static_cast<int32_t>(ceil_div(size, kSampleItems));
    sample_.slots = static_cast<int32_t>(
        round_up(2 * ceil_div(size, 2 * sample_.stride), UnitVectors::kTileRows));
    sampled_at_once_ = std::min<int64_t>(users.size(), kMostSampleScores / sample_.slots);
    sample_.scores = arena.zeros(DType::kF32, {sampled_at_once_, sample_.slots}).data<float>();
    const int64_t room = room_for(most_top);
    list_entries_ = std::max(room, std::min(room * sampled_at_once_, kMostListEntries));
    entries_ = allocate_structs<ScoredItem>(arena, list_entries_).data<ScoredItem>();
  }

  std::vector<Found> find(std::span<const SearchQuery> queries, bool with_priors) override {
    std::vector<Probe> probes;
    int top = 1;
    for (int32_t user = 0; user < std::ssize(queries); ++user) {
      const int wanted = std::min(queries[user].top, scan_.items.rows);
      if (wanted > 0)
        probes.push_back(
            {ScoredItem::worst_with(kNoThreshold), user, wanted, guessed_rank(wanted)});
      top = std::max(top, wanted);
    }
    const Lists lists{entries_, room_for(top)};
    const size_t at_once =
        std::min({std::ssize(probes), sampled_at_once_, list_entries_ / lists.room});
    scan_.with_priors = with_priors;
    const std::span<const Pair> pairs = stage(queries, at_once);
    outputs_.reserve(at_once * (sizeof(Probe) + top * sizeof(ScoredItem)) +
                     pairs.size() * sizeof(float));
    auto* const finished = outputs_.at<Probe>(0);
    auto* const best = reinterpret_cast<ScoredItem*>(finished + at_once);
    auto* scores = reinterpret_cast<float*>(best + at_once * top);

    std::vector<Found> found(queries.size());
    size_t first = 0;
    do {
      const size_t count = std::min(at_once, probes.size() - first);
      upload(queries, std::span(probes).subspan(first, count));
      if (count > 0) {
        score_sample(device_, scan_, sample_);
        set_thresholds(device_, scan_, sample_);
        collect(device_, scan_, lists);
        select_best(device_, scan_, lists, best, top, finished);
      }
      if (first == 0) score_pairs(device_, scan_, pairs.data(), std::ssize(pairs), scores);
      device_.synchronize();
      for (size_t index = 0; index < count; ++index) {
        const Probe& probe = finished[index];
        std::vector<ScoredItem>& items = found[probe.user].best;
        items.assign(best + index * top, best + index * top + std::min(probe.top, probe.reaching));
        if (items.size() > kMostSorted)
          std::ranges::sort(items, std::greater(), &ScoredItem::order);
        const ScoredItem no_threshold = ScoredItem::worst_with(kNoThreshold);
        if (probe.reaching > lists.room) {
          probes.push_back({items.back(), probe.user, probe.top, probe.top});
        } else if (probe.reaching < probe.top && probe.threshold.order > no_threshold.order &&
                   is_guessed(probe)) {
          probes.push_back({no_threshold, probe.user, probe.top, probe.top});
        }
      }
      first += count;
    } while (first < probes.size());

    for (size_t user = 0; user < queries.size(); ++user) {
      found[user].scores.assign(scores, scores + queries[user].candidates.size());
      scores += queries[user].candidates.size();
    }
    return found;
  }

  std::vector<int32_t> count_reaching(std::span<const SearchQuery> queries,
                                      std::span<const Threshold> thresholds, int depth) override {
    scan_.with_priors = true;
    scan_.allowed = queries.empty() ? nullptr : queries[0].allowed;
    std::vector<int32_t> counts;
    while (counts.size() < thresholds.size()) {
      const size_t first = counts.size();
      std::vector<Probe> probes;
      for (const Threshold threshold : thresholds.subspan(
               first, std::min<size_t>(thresholds.size() - first, kMostCountedProbes))) {
        probes.push_back({ScoredItem::worst_with(threshold.score), threshold.user});
      }
      const std::span<const Probe> coarse = counted(probes, [&] {
        count_coarsely(device_, scan_);
        uncount_excluded(device_, scan_);
      });

      std::vector<size_t> near;
      probes.clear();
      for (const Probe& probe : coarse) {
        if (probe.above <= depth) {
          near.push_back(counts.size());
          probes.push_back({probe.threshold, probe.user});
        }
        counts.push_back(std::max(probe.reaching, depth + 1));
      }
      if (probes.empty()) continue;
      auto next = near.begin();
      for (const Probe& probe : counted(probes, [&] { collect(device_, scan_, {}); }))
        counts[*next++] = probe.reaching;
    }
    return counts;
  }

 private:
  // The sample has about top / stride of the best items, and seldom this many.
  int32_t guessed_rank(int top) const {
    const double expected = 1.0 * top / sample_.stride;
    return std::min(top, static_cast<int>(expected + 3 * std::sqrt(expected) + 3));
  }

  // Several times the items that are expected to reach a guessed threshold.
  int32_t room_for(int top) const {
    const int64_t room = int64_t{8} * (guessed_rank(top) + 2) * sample_.stride + 4096;
    return static_cast<int32_t>(std::clamp<int64_t>(scan_.items.rows, 1, room));
  }

  // Lays out the probes, the restrictions, the pairs and the exclusions, so that they are one
  // upload. Returns the device's pairs.
  std::span<const Pair> stage(std::span<const SearchQuery> queries, size_t most_probes) {
    size_t pair_count = 0, excluded_count = 0;
    for (const SearchQuery& query : queries) {
      pair_count += query.candidates.size();
      excluded_count += query.excluded.size();
    }
    staged_bytes_ = most_probes * sizeof(Probe) + queries.size() * sizeof(Restrictions) +
                    pair_count * sizeof(Pair) + excluded_count * sizeof(int32_t);
    inputs_.reserve(staged_bytes_ + kSlotsOfAnExclusion * excluded_count * sizeof(int32_t));
    int32_t* table = inputs_.mirror_of(inputs_.at<int32_t>(staged_bytes_));
    hashed_users_ = excluded_count > 0 ? static_cast<int>(queries.size()) : 0;
    auto* const restrictions = inputs_.at<Restrictions>(most_probes * sizeof(Probe));
    auto* const pairs = reinterpret_cast<Pair*>(restrictions + queries.size());
    auto* excluded = reinterpret_cast<int32_t*>(pairs + pair_count);
    Pair* next_pair = pairs;
    for (int32_t user = 0; user < std::ssize(queries); ++user) {
      const SearchQuery& query = queries[user];
      const auto count = static_cast<int32_t>(query.excluded.size());
      restrictions[user] = {inputs_.mirror_of(excluded), query.allowed, table, count,
                            kSlotsOfAnExclusion * count};
      table += restrictions[user].table_size;
      excluded = std::ranges::copy(query.excluded, excluded).out;
      for (const int32_t item : query.candidates) *next_pair++ = {user, item};
    }
    scan_.probes = inputs_.mirror_of(inputs_.at<Probe>(0));
    scan_.restrictions = inputs_.mirror_of(restrictions);
    return {inputs_.mirror_of(pairs), pair_count};
  }

  // The first upload after stage() takes all that was staged.
  void upload(std::span<const SearchQuery> queries, std::span<const Probe> probes) {
    std::ranges::copy(probes, inputs_.at<Probe>(0));
    inputs_.upload(std::max(std::exchange(staged_bytes_, 0), probes.size_bytes()));
    hash_exclusions(device_, scan_.restrictions, std::exchange(hashed_users_, 0));
    scan_.probe_count = static_cast<int>(probes.size());
    sample_.has_lower_bounds = !std::ranges::all_of(probes, is_guessed);
    scan_.allowed = probes.empty() ? nullptr : queries[probes[0].user].allowed;
    for (const Probe& probe : probes) {
      if (queries[probe.user].allowed != scan_.allowed) scan_.allowed = nullptr;
    }
  }

  // Runs `count` on the probes, and returns them as it leaves them.
  template <class Count>
  std::span<const Probe> counted(std::span<const Probe> probes, const Count& count) {
    counters_.reserve(probes.size_bytes());
    std::ranges::copy(probes, counters_.at<Probe>(0));
    counters_.upload(probes.size_bytes());
    scan_.probes = counters_.mirror_of(counters_.at<Probe>(0));
    scan_.probe_count = static_cast<int>(probes.size());
    count();
    counters_.download(probes.size_bytes());
    device_.synchronize();
    return {counters_.at<const Probe>(0), probes.size()};
  }

  Device device_;
  Scan scan_;
  Sample sample_{};
  int64_t sampled_at_once_, list_entries_;
  ScoredItem* entries_;
  Pinned inputs_, counters_;
  Pinned outputs_;           // kernels write the outputs in place, which saves a download
  size_t staged_bytes_ = 0;  // these two are what the next upload has to do
  int hashed_users_ = 0;
};

}  // namespace

std::unique_ptr<Search> make_search(Arena& arena, const UnitVectors& items,
                                    const UnitVectors& users, int most_top) {
  return std::make_unique<GpuSearch>(arena, items, users, most_top);
}

}  // namespace hastu::ops::gpu
