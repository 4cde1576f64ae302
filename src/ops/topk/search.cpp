// The CPU's search. A task is a group of users and a share of the catalogue. It multiplies each
// tile of items with all its users, while the tile is in the first-level cache, and hands each
// user's scores to a sink: a Shortlist for the best items, or a Counter for a threshold.
#include "ops/topk/search.h"

#include <omp.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <type_traits>
#include <utility>

#include "core/build_switches.h"
#include "core/vectorized.h"
#include "ops/row_math.h"
#include "ops/topk/tile_products.h"

namespace hastu::ops {
namespace {

constexpr int kTileRows = UnitVectors::kTileRows;
constexpr int64_t kGroupUsers = 48;
constexpr int64_t kLeastShareBytes = 1 << 20;
constexpr int kMostUnscoredRows = 3;  // whose fine vectors are quicker to read than their tile

// One user's fine scores.
struct FineScores {
  const UnitVectors::View &items, &users;
  int32_t user;
  bool with_priors;

  const float* row_of(int64_t item) const {
    return static_cast<const float*>(items.fine) + item * items.width;
  }
  void prefetch(int32_t item) const {
    for (int column = 0; column < items.width; column += 16)
      __builtin_prefetch(row_of(item) + column);
    __builtin_prefetch(items.inverse_lengths + item);
  }
  // Not inlined, so that the compiler cannot round it differently in two places.
  [[gnu::noinline]] float operator()(int32_t item) const {
    return vectorized([&] {
      const float product = dot(static_cast<const float*>(users.fine) + int64_t{user} * users.width,
                                row_of(item), items.width);
      return std::fma(product, users.inverse_lengths[user] * items.inverse_lengths[item],
                      with_priors ? items.terms[item].prior : 0);
    });
  }
};

// A tile's terms, as vectors.
struct alignas(64) TileTerms {
  float scales[kTileRows], priors[kTileRows], errors[kTileRows];
  int32_t first;

  void load(const UnitVectors::View& items, bool with_priors) {
    const RowTerms* const terms = items.terms + first;
#pragma omp simd
    for (int row = 0; row < kTileRows; ++row) {
      scales[row] = terms[row].scale();
      errors[row] = terms[row].error();
      priors[row] = with_priors ? terms[row].prior : 0;
    }
  }
  float score(const TileProducts& products, float user_scale, int row) const {
    return static_cast<float>(products.of_rows[row]) * scales[row] * user_scale + priors[row];
  }
};

// What every sink has: its user, and the rows that the user may get, tile after tile.
class Sink {
 public:
  Sink(const FineScores& fine, const SearchQuery& query)
      : fine_(fine),
        coarse_(CoarseUser::of(fine.users, fine.user)),
        scale_(fine.users.terms[fine.user].scale()),
        error_(fine.users.terms[fine.user].error()),
        excluded_(query.excluded.begin(), query.excluded.end()),
        allowed_(query.allowed) {
    std::ranges::sort(excluded_, std::greater());
  }

  const CoarseUser& coarse() const { return coarse_; }

  // A bit for each row of the tile from item `first`.
  uint64_t live_rows(int32_t first) {
    const int rows = std::min(kTileRows, fine_.items.rows - first);
    uint64_t live = ~uint64_t{0} >> (kTileRows - rows);
    if (allowed_ != nullptr) {
      live &= allowed_[first / 32] | (rows > 32 ? uint64_t{allowed_[first / 32 + 1]} << 32 : 0);
    }
    for (; !excluded_.empty() && excluded_.back() < first + rows; excluded_.pop_back()) {
      if (excluded_.back() >= first) live &= ~(uint64_t{1} << (excluded_.back() - first));
    }
    return live;
  }

 protected:
  // A bit for each row of which `holds`.
  template <class Test>
  static uint64_t rows_where(const Test& holds) {
    uint64_t bits = 0;
    for (int half = 0; half < kTileRows; half += 32) {
      uint32_t word = 0;
#pragma omp simd reduction(| : word)
      for (int bit = 0; bit < 32; ++bit) word |= static_cast<uint32_t>(holds(half + bit)) << bit;
      bits |= uint64_t{word} << half;
    }
    return bits;
  }

  FineScores fine_;
  CoarseUser coarse_;
  float scale_, error_;

 private:
  std::vector<int32_t> excluded_;  // those that the tiles have not yet passed
  const uint32_t* allowed_;
};

// The items that may be among the best. Its threshold rises with the `top`-th best lower bound, and
// only the items whose upper bounds still reach it at the end are scored finely.
class Shortlist : public Sink {
 public:
  Shortlist(const FineScores& fine, const SearchQuery& query)
      : Sink(fine, query), top_(query.top), prune_at_(2 * top_) {}

  void take(const TileTerms& tile, const TileProducts& products, uint64_t live) {
    const float threshold = threshold_ - error_;
    const auto may_reach = [&](int row) {
      return !(tile.score(products, scale_, row) + tile.errors[row] < threshold);
    };
    int32_t any = 0;
#pragma omp simd reduction(| : any)
    for (int row = 0; row < kTileRows; ++row) any |= may_reach(row) ? -1 : 0;
    if (any == 0) return;
    live &= rows_where(may_reach);
    for (; live != 0; live &= live - 1) {
      const int row = std::countr_zero(live);
      const float score = tile.score(products, scale_, row), error = tile.errors[row] + error_;
      add(score - error, score + error, tile.first + row);
    }
    if (entries_.size() >= prune_at_) prune();
  }

  void take_unscored(int32_t first, uint64_t live) {
    for (; live != 0; live &= live - 1) add(-INFINITY, INFINITY, first + std::countr_zero(live));
    if (entries_.size() >= prune_at_) prune();
  }

  // Its best items, in no order.
  std::vector<ScoredItem> finish() {
    prune();
    return settled();
  }

 private:
  struct Entry {
    float lower, upper;
    int32_t item;
  };

  void add(float lower, float upper, int32_t item) {
    entries_.push_back(std::isnan(lower) ? Entry{-INFINITY, INFINITY, item}
                                         : Entry{lower, upper, item});
  }

  void prune() {
    if (entries_.size() <= top_) return;
    const auto last = entries_.begin() + static_cast<ptrdiff_t>(top_ - 1);
    std::ranges::nth_element(entries_, last, std::greater(), &Entry::lower);
    threshold_ = std::max(threshold_, last->lower);
    std::erase_if(entries_, [&](const Entry& entry) { return entry.upper < threshold_; });
    if (entries_.size() > 16 * top_ + 1024) {  // the bounds cannot tell so many apart
      for (const ScoredItem scored : settled()) add(scored.score(), scored.score(), scored.item());
    }
    prune_at_ = 2 * entries_.size();
  }

  // The best by their fine scores. It leaves no entries.
  std::vector<ScoredItem> settled() {
    constexpr size_t kAhead = 4;
    std::vector<ScoredItem> all(entries_.size());
    for (size_t index = 0; index < all.size(); ++index) {
      if (index + kAhead < all.size()) fine_.prefetch(entries_[index + kAhead].item);
      all[index] = ScoredItem::of(fine_(entries_[index].item), entries_[index].item);
    }
    entries_.clear();
    keep_best(all, top_);
    return all;
  }

  size_t top_, prune_at_;
  float threshold_ = -INFINITY;
  std::vector<Entry> entries_;
};

// Counts the items that are not below a threshold.
class Counter : public Sink {
 public:
  Counter(const FineScores& fine, const SearchQuery& query, float threshold, int depth)
      : Sink(fine, query), threshold_(threshold), depth_(depth) {}

  void take(const TileTerms& tile, const TileProducts& products, uint64_t live) {
    const auto margin = [&](int row) { return tile.score(products, scale_, row) - threshold_; };
    coarse_count_ += std::popcount(live & rows_where([&](int row) { return !(margin(row) < 0); }));
    if (certain_ > depth_) return;
    const uint64_t above =
        live & rows_where([&](int row) { return margin(row) - tile.errors[row] >= error_; });
    certain_ += std::popcount(above);
    live &=
        ~above & rows_where([&](int row) { return !(margin(row) + tile.errors[row] < -error_); });
    for (; live != 0; live &= live - 1) doubtful_.push_back(tile.first + std::countr_zero(live));
    if (doubtful_.size() > kMostDoubtful) settle();
  }

  struct Counts {
    int32_t coarse = 0, fine = 0;  // the latter is only a lower bound once it is past the depth
  };
  Counts finish() {
    settle();
    return {coarse_count_, certain_};
  }

 private:
  static constexpr size_t kMostDoubtful = 4096;

  void settle() {
    for (size_t index = 0; index < doubtful_.size() && certain_ <= depth_; ++index) {
      certain_ += fine_(doubtful_[index]) < threshold_ ? 0 : 1;
    }
    doubtful_.clear();
  }

  float threshold_;
  int32_t depth_;
  int32_t coarse_count_ = 0, certain_ = 0;
  std::vector<int32_t> doubtful_;
};

class CpuSearch : public Search {
 public:
  CpuSearch(const UnitVectors& items, const UnitVectors& users)
      : items_(items.view()), users_(users.view()) {}

  std::vector<Found> find(std::span<const SearchQuery> queries, bool with_priors) override {
    std::vector<int32_t> searching;
    for (int32_t user = 0; user < std::ssize(queries); ++user) {
      if (queries[user].top > 0) searching.push_back(user);
    }
    std::vector<std::vector<ScoredItem>> best(searching.size());
    scan(best, with_priors, [&](size_t index) {
      return Shortlist({items_, users_, searching[index], with_priors}, queries[searching[index]]);
    });
    std::vector<Found> found(queries.size());
    for (size_t index = 0; index < best.size(); ++index)
      found[searching[index]].best = std::move(best[index]);
#pragma omp parallel for schedule(dynamic) if (queries.size() > 1)
    for (int32_t user = 0; user < std::ssize(queries); ++user) {
      keep_best(found[user].best, queries[user].top);
      std::ranges::sort(found[user].best, std::greater(), &ScoredItem::order);
      const FineScores fine{items_, users_, user, with_priors};
      found[user].scores.reserve(queries[user].candidates.size());
      for (const int32_t item : queries[user].candidates) {
        found[user].scores.push_back(item >= 0 ? fine(item) : kUnknownItemScore);
      }
    }
    return found;
  }

  std::vector<int32_t> count_reaching(std::span<const SearchQuery> queries,
                                      std::span<const Threshold> thresholds, int depth) override {
    std::vector<Counter::Counts> counts(thresholds.size());
    scan(counts, /*with_priors=*/true, [&](size_t index) {
      const Threshold threshold = thresholds[index];
      return Counter({items_, users_, threshold.user, /*with_priors=*/true},
                     queries[threshold.user], threshold.score, depth);
    });
    std::vector<int32_t> result(thresholds.size());
    std::ranges::transform(counts, result.begin(), [&](Counter::Counts each) {
      return each.fine <= depth ? each.fine : std::max(each.coarse, depth + 1);
    });
    return result;
  }

 private:
  // The catalogue is shared out only if the groups are too few for the threads.
  template <class Result, class MakeSink>
  void scan(std::vector<Result>& results, bool with_priors, const MakeSink& make_sink) const {
    const int64_t count = std::ssize(results);
    if (count == 0) return;
    const int64_t threads = omp_get_max_threads();
    const int64_t tiles = ceil_div(int64_t{items_.rows}, kTileRows);
    const int64_t most_shares =
        std::max<int64_t>(tiles * kTileRows * items_.width / kLeastShareBytes, 1);
    const int64_t shares =
        std::min(most_shares, std::max<int64_t>(threads / ceil_div(count, kGroupUsers), 1));
    const int64_t groups = std::min(
        count, round_up(ceil_div(count, kGroupUsers), std::max<int64_t>(threads / shares, 1)));
#pragma omp parallel for schedule(dynamic) if (groups * shares > 1)
    for (int64_t task = 0; task < groups * shares; ++task) {
      const int64_t group = task / shares, share = task % shares;
      const int64_t first = group * count / groups, end = (group + 1) * count / groups;
      std::vector<decltype(make_sink(0))> sinks;
      sinks.reserve(end - first);
      for (int64_t index = first; index < end; ++index) sinks.push_back(make_sink(index));
      vectorized([&] {
        scan_tiles(share * tiles / shares, (share + 1) * tiles / shares, with_priors, sinks);
      });
      for (int64_t index = first; index < end; ++index) {
        const Result own = sinks[index - first].finish();
#pragma omp critical(hastu_search)
        merge(own, results[index]);
      }
    }
  }

  static void merge(const std::vector<ScoredItem>& share, std::vector<ScoredItem>& all) {
    all.insert(all.end(), share.begin(), share.end());
  }
  static void merge(Counter::Counts share, Counter::Counts& all) {
    all = {all.coarse + share.coarse, all.fine + share.fine};
  }

  // A user who may get nothing from a tile is not multiplied with it.
  template <class AnySink>
  void scan_tiles(int64_t begin, int64_t end, bool with_priors, std::vector<AnySink>& sinks) const {
    const TileMultiplier multiplier = tile_multipliers().front();
    TileTerms tile;
    TileProducts products[kGroupUsers];
    CoarseUser users[kGroupUsers];
    std::pair<AnySink*, uint64_t> takers[kGroupUsers];
    for (int64_t index = begin; index < end; ++index) {
      tile.first = static_cast<int32_t>(index * kTileRows);
      size_t count = 0;
      for (AnySink& sink : sinks) {
        users[count] = sink.coarse();
        takers[count] = {&sink, sink.live_rows(tile.first)};
        count += takers[count].second != 0 ? 1 : 0;
      }
      if (count == 0) continue;
      if constexpr (std::is_same_v<AnySink, Shortlist>) {
        if (count == 1 && std::popcount(takers[0].second) <= kMostUnscoredRows) {
          takers[0].first->take_unscored(tile.first, takers[0].second);
          continue;
        }
      }
      tile.load(items_, with_priors);
      multiplier.multiply(items_.first_quad(tile.first), items_.width, {users, count}, products);
      for (size_t each = 0; each < count; ++each)
        takers[each].first->take(tile, products[each], takers[each].second);
    }
  }

  UnitVectors::View items_, users_;
};

}  // namespace

void keep_best(std::vector<ScoredItem>& all, size_t top) {
  if (all.size() <= top) return;
  std::ranges::nth_element(all, all.begin() + static_cast<ptrdiff_t>(top), std::greater(),
                           &ScoredItem::order);
  all.resize(top);
}

std::unique_ptr<Search> make_search([[maybe_unused]] Arena& arena, const UnitVectors& items,
                                    const UnitVectors& users, [[maybe_unused]] int most_top) {
  if constexpr (kWithCuda) {
    if (arena.device().is_cuda()) return gpu::make_search(arena, items, users, most_top);
  }
  return std::make_unique<CpuSearch>(items, users);
}

}  // namespace hastu::ops
