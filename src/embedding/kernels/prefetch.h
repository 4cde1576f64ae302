// Table::prefetch(): brings the records of coming keys to the device, and sends idle ones home.
//
//   main stream:  renew outdated, settle, plan | the work on batch n | renew outdated, settle, plan
//   side stream:                               | copies for n + 1    |
//
// Only the main stream changes where a record is, so no result depends on when the copies run. A
// hand goes round the lines and frees those that neither of the last two batches asked for, which
// leaves frequent keys on the device.
#pragma once

#include "embedding/kernels/batch.h"
#include "embedding/kernels/quad.h"
#include "embedding/kernels/row_store.h"

namespace hastu::embedding {

struct TrafficState {
  int64_t round;
  int32_t free_count;
  int32_t wanted;
  int32_t arriving, leaving;
  int32_t hand;
};

struct Traffic {
  TrafficState* state;
  int32_t* free_lines;  // a stack
  int32_t* moves;       // the arriving lines, then the leaving ones
  int64_t* asked_in;    // by line: the last round that asked for it
};

struct PlanMoves {
  Directory directory;
  RowStore rows;
  Traffic traffic;
  KeyList keys;

  template <class Team>
  HASTU_HOST_DEVICE void operator()(Team& team) const {
    TrafficState& state = *traffic.state;
    const int64_t round = state.round + 1;
    const int64_t hand = state.hand;
    team.once([&] { state.wanted = 0; });
    team.for_each(state.arriving + state.leaving,
                  [&](int32_t move) { settle(traffic.moves[move]); });

    const int32_t free_count = state.free_count;
    team.for_each(keys.size(), [&](int32_t item) { ask(keys.values[item], round, free_count); });
    const int32_t wanted = state.wanted;
    const int32_t arriving = lesser(wanted, free_count);

    // The next round may want a little more than this one.
    const int64_t lacking = greater(wanted + wanted / 4 - (free_count - arriving), 0);
    const auto reach = static_cast<int32_t>(lesser<int64_t>(4 * lacking, rows.line_count));
    const auto line_at = [&](int32_t step) {
      return static_cast<int32_t>((hand + step) % rows.line_count);
    };
    int32_t idle = team.select(
        reach,
        [&](int32_t step) {
          const int32_t line = line_at(step);
          return rows.states[line] == LineState::kHeld && traffic.asked_in[line] < round - 1;
        },
        [&](int32_t step, int32_t index) {
          if (index >= lacking) return;
          rows.states[line_at(step)] = LineState::kLeaving;
          traffic.moves[arriving + index] = line_at(step);
          if (index == lacking - 1) state.hand = line_at(step + 1);
        });
    team.once([&] {
      if (idle < lacking) state.hand = line_at(reach);
      state.round = round;
      state.free_count = free_count - arriving;
      state.arriving = arriving;
      state.leaving = static_cast<int32_t>(lesser<int64_t>(idle, lacking));
    });
  }

 private:
  HASTU_HOST_DEVICE void settle(int32_t line) const {
    if (rows.states[line] != LineState::kLeaving) {
      rows.states[line] = LineState::kHeld;
      return;
    }
    rows.states[line] = LineState::kFree;
    rows.lines[rows.owners[line]] = kNone;
    traffic.free_lines[atomic::increment(traffic.state->free_count)] = line;
  }

  HASTU_HOST_DEVICE void ask(int64_t key, int64_t round, int32_t free_count) const {
    constexpr int32_t kClaimed = -2;  // by another occurrence of the key
    const int32_t slot = directory.find(key);
    if (slot == kNone) return;
    int32_t line = rows.lines[slot];
    if (line >= 0 && traffic.asked_in[line] != round) traffic.asked_in[line] = round;
    if (line != kNone || atomic::exchange_if(rows.lines[slot], kNone, kClaimed) != kNone) return;

    const int32_t move = atomic::increment(traffic.state->wanted);
    if (move < free_count) {
      line = traffic.free_lines[free_count - 1 - move];
      traffic.moves[move] = line;
      traffic.asked_in[line] = round;
      rows.owners[line] = slot;
      rows.states[line] = LineState::kArriving;
    }
    atomic::exchange(rows.lines[slot], line);
  }
};

// An item is a move. A key that is in every batch is always written while it arrives, and would
// never get in if its outdated copy were not renewed.
template <bool kWhole>
struct CopyMoves {
  RowStore rows;
  Traffic traffic;
  bool only_outdated;

  HASTU_HOST_DEVICE int32_t items() const {
    return traffic.state->arriving + (only_outdated ? 0 : traffic.state->leaving);
  }

  template <class Lanes>
  HASTU_HOST_DEVICE void operator()(int32_t item, Lanes lanes) const {
    // Arrivals and departures take turns, so that the bus works in both directions at once.
    const int32_t arriving = traffic.state->arriving;
    const int32_t leaving = items() - arriving;
    const int32_t pairs = lesser(arriving, leaving);
    const bool arrives = item / 2 < pairs ? item % 2 == 0 : arriving > leaving;
    const int32_t index = item / 2 < pairs ? item / 2 : item - pairs;
    const int32_t line = traffic.moves[arrives ? index : arriving + index];
    if (only_outdated && rows.states[line] != LineState::kOutdated) return;

    float* const home = rows.home(rows.owners[line]);
    float* const to = arrives ? rows.line(line) : home;
    const float* const from = arrives ? home : rows.line(line);
    const Quads<kWhole> quads{rows.stride};
    lanes.for_each(quads.count(), [&](int quad) { quads.store(to, quad, quads.load(from, quad)); });
  }
};

}  // namespace hastu::embedding
