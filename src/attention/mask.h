// Which keys a query sees. Every mask is at most two intervals a row, seen from either side.
//
//   causal          window (2, 0)   2 contexts      4 targets in groups of 2
//   x . . . . .     x . . . . .     x x x x x x     x . . . . .
//   x x . . . .     x x . . . .     x x x x x x     x x . . . .
//   x x x . . .     x x x . . .     x x x . . .     x x x . . .
//   x x x x . .     . x x x . .     x x x x . .     x x x x . .
//   x x x x x .     . . x x x .     x x x x x .     x x . . x .
//   x x x x x x     . . . x x x     x x x x x x     x x . . x x
//
// Contexts come first and see the whole history. Targets come last, and see the history and the
// earlier targets of their own group. Both need the causal window.
#pragma once

#include <algorithm>

#include "core/portable.h"

namespace hastu::attention {

struct MaskRule {
  int window_left = -1;  // keys seen before the query's own position; negative for all
  int window_right = 0;  // and after it
  int target_group_size = 1;
};

struct Interval {
  int begin = 0;
  int end = 0;

  HASTU_HOST_DEVICE bool empty() const { return end <= begin; }
  HASTU_HOST_DEVICE bool contains(int index) const { return begin <= index && index < end; }
  HASTU_HOST_DEVICE bool covers(Interval other) const {
    return begin <= other.begin && other.end <= end;
  }
  HASTU_HOST_DEVICE Interval clipped_to(Interval other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
};

// `first` does not begin after `second`. They may overlap, and either may be empty.
struct Intervals {
  Interval first, second;

  HASTU_HOST_DEVICE bool contains(int index) const {
    return first.contains(index) || second.contains(index);
  }
  HASTU_HOST_DEVICE bool touch(Interval other) const {
    return !first.clipped_to(other).empty() || !second.clipped_to(other).empty();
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
        gap_(target_gap) {}

  // Where a query stands among the keys.
  HASTU_HOST_DEVICE int position_of(int query) const { return query + keys_ - queries_; }

  HASTU_HOST_DEVICE Intervals keys_of(int query) const {
    if (query >= queries_) return {};
    const int position = position_of(query);
    if (position >= history_)
      return {{0, history_}, {group_begin(position) + gap_, position + 1 + gap_}};
    const Interval window = window_at(position);
    return {{window.begin, position < contexts_ ? history_ : window.end}, {}};
  }

  HASTU_HOST_DEVICE Intervals queries_of(int key) const {
    if (key >= keys_) return {};
    if (key >= history_) {
      const int begin = group_begin(key);
      return {{}, queries_at(key, begin + std::min(group_, keys_ - begin))};
    }
    return {queries_at(0, contexts_), queries_at(key - right_, key + left_ + 1)};
  }

  // The ends of a row's intervals grow with the row, except where contexts end and where targets
  // begin, so a block's reach follows from a few of its rows. Rows past the end count for nothing.
  HASTU_HOST_DEVICE Reach reach_of_queries(Interval block) const {
    block.end = std::min(block.end, queries_);
    if (block.empty()) return {};
    if (contexts_ == 0 && history_ == keys_) {  // the same as below, in fewer instructions
      const Interval top = window_at(position_of(block.begin));
      const Interval bottom = window_at(position_of(block.end - 1));
      return {{{top.begin, bottom.end}, {}}, {bottom.begin, top.end}};
    }
    const auto row_at = [&](int position) {
      return keys_of(std::min(std::max(position - position_of(0), block.begin), block.end - 1));
    };
    const Interval top = keys_of(block.begin).first;
    const Intervals bottom = keys_of(block.end - 1);
    return {{{top.begin, std::max(top.end, bottom.first.end)},
             {row_at(history_).second.begin, bottom.second.end}},
            {bottom.first.begin, std::min(top.end, row_at(contexts_).first.end)}};
  }

  HASTU_HOST_DEVICE Reach reach_of_keys(Interval block) const {
    block.end = std::min(block.end, keys_);
    if (block.empty()) return {};
    const Intervals top = queries_of(block.begin);
    const Interval bottom = queries_of(block.end - 1).second;
    return {{top.first, {top.second.begin, std::max(top.second.end, bottom.end)}},
            block.end > history_ ? Interval{} : top.second.clipped_to(bottom)};
  }

 private:
  HASTU_HOST_DEVICE Interval window_at(int position) const {
    return {std::max(position - left_, 0), std::min(position + right_ + 1, keys_)};
  }
  HASTU_HOST_DEVICE int group_begin(int position) const {
    return group_ == 1 ? position : position - (position - history_) % group_;
  }
  HASTU_HOST_DEVICE Interval queries_at(int begin, int end) const {
    return Interval{begin - position_of(0), end - position_of(0)}.clipped_to({0, queries_});
  }

  int keys_, queries_;
  int left_, right_;
  int contexts_, history_, group_, gap_;
};

// The steps of a main loop: the column tiles that some intervals touch, in order and each once.
// Tiles start at multiples of kWidth.
template <int kWidth>
class TileWalk {
 public:
  HASTU_HOST_DEVICE explicit TileWalk(Intervals intervals) {
    const Interval first = tiles_of(intervals.first);
    const Interval second = tiles_of(intervals.second);
    const int resume = std::max(second.begin, first.end);
    first_begin_ = first.begin;
    first_count_ = first.end - first.begin;
    second_begin_ = resume;
    count_ = first_count_ + std::max(second.end - resume, 0);
  }

  HASTU_HOST_DEVICE int count() const { return count_; }
  HASTU_HOST_DEVICE Interval operator[](int step) const {
    const int tile =
        step < first_count_ ? first_begin_ + step : second_begin_ + step - first_count_;
    return {tile * kWidth, (tile + 1) * kWidth};
  }

  // The steps from the first to the last that touch `part` of the walk's intervals.
  HASTU_HOST_DEVICE Interval steps_touching(Intervals part) const {
    const Interval first = tiles_of(part.first.empty() ? part.second : part.first);
    if (first.empty()) return {};
    const int last = std::max(first.end, tiles_of(part.second).end) - 1;
    return {step_of(first.begin), step_of(last) + 1};
  }

  // The steps whose tiles lie wholly in `columns`, which the walk's intervals hold.
  HASTU_HOST_DEVICE Interval steps_within(Interval columns) const {
    const Interval tiles{ceil_div(columns.begin, kWidth), columns.end / kWidth};
    if (columns.empty() || tiles.empty()) return {};
    return {step_of(tiles.begin), step_of(tiles.end - 1) + 1};
  }

  // For split-KV: the steps of one of `splits` even shares of the walk, and a walk of only those.
  HASTU_HOST_DEVICE Interval steps_of_split(int split, int splits) const {
    return {count_ * split / splits, count_ * (split + 1) / splits};
  }
  HASTU_HOST_DEVICE TileWalk cut_to(Interval steps) const {
    TileWalk cut = *this;
    cut.first_begin_ += steps.begin;
    cut.first_count_ -= steps.begin;  // may be negative
    cut.count_ = steps.end - steps.begin;
    return cut;
  }

 private:
  HASTU_HOST_DEVICE int step_of(int tile) const {
    return tile < second_begin_ ? tile - first_begin_ : first_count_ + tile - second_begin_;
  }
  HASTU_HOST_DEVICE static Interval tiles_of(Interval span) {
    return span.empty() ? Interval{} : Interval{span.begin / kWidth, ceil_div(span.end, kWidth)};
  }

  int first_begin_, first_count_, second_begin_, count_;
};

}  // namespace hastu::attention
