// Which keys a query sees. Every mask is at most three intervals a row, seen from either side.
//
//   causal          window (2, 0)   2 contexts      4 targets in groups of 2
//   x . . . . .     x . . . . .     x x x x x x     x . . . . .
//   x x . . . .     x x . . . .     x x x x x x     x x . . . .
//   x x x . . .     x x x . . .     x x x . . .     x x x . . .
//   x x x x . .     . x x x . .     x x x x . .     x x x x . .
//   x x x x x .     . . x x x .     x x x x x .     x x . . x .
//   x x x x x x     . . . x x x     x x x x x x     x x . . x x
//
//   window (1, 0) and   2 global keys   2 global queries
//                       x . . . . .     x . . . . .
//                       x x . . . .     x x . . . .
//                       x x x . . .     . x x . . .
//                       x x x x . .     . . x x . .
//                       x x . x x .     x x x x x .
//                       x x . . x x     x x x x x x
//
// Contexts come first and see the whole history. Targets come last, and see the whole history and
// the earlier targets of their own group. Both need a causal or a semi-local mask.
#pragma once

#include <algorithm>

#include "core/portable.h"

namespace hastu::attention {

struct MaskRule {
  int window_left = -1;  // keys seen before the query's own position; negative for all
  int window_right = 0;  // and after it
  int target_group_size = 1;
  // Either of these, if it is not negative, makes a window (left, 0) semi-local. Global keys are
  // the first of the history, with all of the contexts, and every later query sees them. Global
  // queries are the last of the history, and see every earlier key; so they change as it grows.
  int global_keys = -1;
  int global_queries = -1;
  // 1, or 2 if the queries stand at every second one of the last keys, ending with the last but
  // one. That goes with no contexts, targets, bias, key intervals or cache.
  int query_step = 1;

  HASTU_HOST_DEVICE bool causal() const { return window_left < 0 && window_right == 0; }
  HASTU_HOST_DEVICE bool semi_local() const { return global_keys >= 0 || global_queries >= 0; }

  bool operator==(const MaskRule&) const = default;
};

struct Interval {
  int begin = 0;
  int end = 0;

  HASTU_HOST_DEVICE int size() const { return end - begin; }
  HASTU_HOST_DEVICE bool empty() const { return end <= begin; }
  HASTU_HOST_DEVICE bool contains(int index) const { return begin <= index && index < end; }
  HASTU_HOST_DEVICE bool covers(Interval other) const {
    return begin <= other.begin && other.end <= end;
  }
  HASTU_HOST_DEVICE bool touches(Interval other) const { return !clipped_to(other).empty(); }
  HASTU_HOST_DEVICE Interval clipped_to(Interval other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  HASTU_HOST_DEVICE Interval or_longer(Interval other) const {
    const bool longer = other.size() > size();
    return longer ? Interval{other.begin, other.end} : Interval{begin, end};
  }
};

// Any may be empty. The others are in the order of their beginnings, and may overlap.
struct Intervals {
  Interval first{}, second{}, third{};

  HASTU_HOST_DEVICE bool contains(int index) const {
    return first.contains(index) || second.contains(index) || third.contains(index);
  }
  HASTU_HOST_DEVICE bool touch(Interval other) const {
    return first.touches(other) || second.touches(other) || third.touches(other);
  }
  // The shortest interval that holds them all.
  HASTU_HOST_DEVICE Interval hull() const {
    const auto end_of = [](Interval part) { return part.empty() ? 0 : part.end; };
    const int later_begin = second.empty() ? third.begin : second.begin;
    return {first.empty() ? later_begin : first.begin,
            std::max(end_of(first), std::max(end_of(second), end_of(third)))};
  }
};

enum class TileKind { kSkipped, kPartial, kFull };

// The columns that a block of rows sees.
struct Reach {
  Intervals some;  // covers every column that any row sees
  Interval all;    // columns that every row sees, which need no masking

  HASTU_HOST_DEVICE TileKind classify(Interval tile) const {
    if (all.covers(tile)) return TileKind::kFull;
    return some.touch(tile) ? TileKind::kPartial : TileKind::kSkipped;
  }
};

// The mask of one sequence. Queries and keys are numbered from 0 within it.
class SequenceMask {
 public:
  // `target_gap` unused key numbers may lie between the history and the targets, which lets paged
  // targets start a tile. Only keys_of() and reach_of_queries() know of it.
  HASTU_HOST_DEVICE SequenceMask(MaskRule rule, int queries, int keys, int contexts, int targets,
                                 int target_gap = 0)
      : keys_(keys),
        queries_(queries),
        left_(rule.window_left < 0 ? keys : std::min(rule.window_left, keys)),
        right_(rule.window_right < 0 ? keys : std::min(rule.window_right, keys)),
        contexts_(contexts),
        history_(keys - targets),
        group_(rule.target_group_size),
        gap_(target_gap),
        step_bits_(rule.query_step - 1),
        prefix_(rule.global_keys < 0 ? 0 : std::max(rule.global_keys, contexts)),
        tail_(std::max(history_ - std::max(rule.global_queries, 0), 0)) {}

  // Where a query stands among the keys.
  HASTU_HOST_DEVICE int position_of(int query) const {
    return keys_ - ((queries_ - query) << step_bits_);
  }

  // At most two intervals, which do not overlap.
  HASTU_HOST_DEVICE Intervals keys_of(int query) const {
    if (query >= queries_) return {};
    const int position = position_of(query);
    if (position >= history_) return {{0, history_}, targets_seen(position, position)};
    if (position < contexts_) return {{0, history_}};
    return after_prefix(position >= tail_ ? 0 : window_begin(position), window_end(position));
  }

  HASTU_HOST_DEVICE Intervals queries_of(int key) const {
    if (key >= keys_) return {};
    if (key >= history_) {
      const int begin = group_begin(key);
      return {{}, queries_at(key, begin + std::min(group_, keys_ - begin))};
    }
    return {queries_at(0, contexts_), queries_at(key - right_, sight_end(key)),
            queries_at(std::max(key, tail_), keys_)};
  }

  // The ends of a row's window grow with the row, so a block's reach follows from its first and
  // last rows, and from where its windowed rows begin and end. Rows past the end count for nothing.
  HASTU_HOST_DEVICE Reach reach_of_queries(Interval block) const {
    block.end = std::min(block.end, queries_);
    if (block.empty()) return {};
    const int top = position_of(block.begin);
    const int bottom = position_of(block.end - 1);
    if ((contexts_ | prefix_) == 0 && tail_ == keys_) {  // a plain window
      return {{{window_begin(top), window_end(bottom)}}, {window_begin(bottom), window_end(top)}};
    }

    const int first = std::max(top, contexts_);  // the rows with a window, if it is before `last`
    const int last = std::min(bottom, tail_ - 1);
    const int shared_end = first <= bottom ? std::min(first + 1, history_) : history_;
    const int shared_begin = first <= last ? window_begin(last) : 0;
    const Interval all = Interval{shared_begin <= prefix_ ? 0 : shared_begin, shared_end}.or_longer(
        {0, std::min(prefix_, shared_end)});

    if (bottom >= history_) {
      return {{{0, history_}, targets_seen(std::max(top, history_), bottom)}, all};
    }
    if (top < contexts_) return {{{0, history_}}, all};
    return {after_prefix(bottom >= tail_ ? 0 : window_begin(top), bottom + 1), all};
  }

  HASTU_HOST_DEVICE Reach reach_of_keys(Interval block) const {
    block.end = std::min(block.end, keys_);
    if (block.empty()) return {};
    const Intervals top = queries_of(block.begin);
    const Intervals bottom = queries_of(block.end - 1);
    // Windows leave the first key that is not global before any other.
    const int first_left = std::min(std::max(block.begin, prefix_), block.end - 1);
    const Interval all = queries_at(block.end - 1 - right_, sight_end(first_left));
    return {{top.first, {top.second.begin, std::max(top.second.end, bottom.second.end)}, top.third},
            block.end > history_ ? Interval{} : all.or_longer(bottom.third)};
  }

 private:
  HASTU_HOST_DEVICE int window_begin(int position) const { return std::max(position - left_, 0); }
  HASTU_HOST_DEVICE int window_end(int position) const {
    return std::min(position + right_ + 1, keys_);
  }
  // The position of the first row whose window has passed `key`.
  HASTU_HOST_DEVICE int sight_end(int key) const { return key < prefix_ ? keys_ : key + left_ + 1; }
  HASTU_HOST_DEVICE Intervals after_prefix(int begin, int end) const {
    return {{0, std::min(prefix_, begin)}, {begin, end}};
  }
  // By the targets at the positions from `first` to `last`.
  HASTU_HOST_DEVICE Interval targets_seen(int first, int last) const {
    return {group_begin(first) + gap_, last + 1 + gap_};
  }
  HASTU_HOST_DEVICE int group_begin(int position) const {
    return group_ == 1 ? position : position - (position - history_) % group_;
  }
  HASTU_HOST_DEVICE Interval queries_at(int begin, int end) const {
    const auto first_from = [&](int position) {
      return queries_ - ((keys_ - position) >> step_bits_);
    };
    return Interval{first_from(begin), first_from(end)}.clipped_to({0, queries_});
  }

  int keys_, queries_;
  int left_, right_;
  int contexts_, history_, group_, gap_, step_bits_;
  int prefix_;  // the global keys end here
  int tail_;    // the rows from this position on, global queries and targets, have no window
};

// The part that some of a block's rows take in its main loop.
struct Steps {
  Interval seen;      // from the first step whose tile they see to the last
  Interval unmasked;  // the steps whose columns all of them see
};

// The steps of a main loop: the column tiles that some intervals touch, in order and each once.
// Tiles start at multiples of kWidth.
template <int kWidth>
class TileWalk {
 public:
  HASTU_HOST_DEVICE explicit TileWalk(Intervals intervals)
      : first_(Run{}.followed_by(intervals.first)),
        second_(first_.followed_by(intervals.second)),
        third_(second_.followed_by(intervals.third)) {}

  HASTU_HOST_DEVICE int count() const { return third_.end_step; }
  HASTU_HOST_DEVICE Interval operator[](int step) const {
    const int later = step < second_.end_step ? second_.skipped : third_.skipped;
    const int tile = step + (step < first_.end_step ? first_.skipped : later);
    return {tile * kWidth, (tile + 1) * kWidth};
  }

  // For rows whose reach lies within the walk's intervals.
  HASTU_HOST_DEVICE Steps steps_of(Reach reach) const {
    const Interval hull = reach.some.hull();
    const Interval whole_tiles{ceil_div(reach.all.begin, kWidth), reach.all.end / kWidth};
    return {steps_over(tiles_of(hull)), steps_over(reach.all.empty() ? Interval{} : whole_tiles)};
  }

  // For split-KV: the steps of one of `splits` even shares of the walk, and a walk of only those.
  HASTU_HOST_DEVICE Interval steps_of_split(int split, int splits) const {
    return {count() * split / splits, count() * (split + 1) / splits};
  }
  HASTU_HOST_DEVICE TileWalk cut_to(Interval steps) const {
    TileWalk cut = *this;
    cut.first_ = first_.counted_from(steps.begin);
    cut.second_ = second_.counted_from(steps.begin);
    cut.third_ = {steps.size(), third_.skipped + steps.begin};
    return cut;
  }

 private:
  // Consecutive tiles, which end before `end_step`. A step's tile is the step plus `skipped`.
  struct Run {
    int end_step = 0;
    int skipped = 0;

    HASTU_HOST_DEVICE int end_tile() const { return end_step + skipped; }
    HASTU_HOST_DEVICE Run followed_by(Interval columns) const {
      const Interval tiles = tiles_of(columns);
      const int begin = std::max(tiles.begin, end_tile());
      return {end_step + std::max(tiles.end - begin, 0), begin - end_step};
    }
    HASTU_HOST_DEVICE Run counted_from(int step) const { return {end_step - step, skipped + step}; }
  };

  HASTU_HOST_DEVICE Interval steps_over(Interval tiles) const {
    return tiles.empty() ? Interval{} : Interval{step_of(tiles.begin), step_of(tiles.end - 1) + 1};
  }
  HASTU_HOST_DEVICE int step_of(int tile) const {
    const int later = tile < second_.end_tile() ? second_.skipped : third_.skipped;
    return tile - (tile < first_.end_tile() ? first_.skipped : later);
  }
  HASTU_HOST_DEVICE static Interval tiles_of(Interval span) {
    return span.empty() ? Interval{} : Interval{span.begin / kWidth, ceil_div(span.end, kWidth)};
  }

  Run first_, second_, third_;
};

}  // namespace hastu::attention
