// Table::prefetch(): caches the records of the next batch's keys on the device, and writes idle
// ones back to the host.
//
//   main stream:  renew outdated, settle, plan | the work on batch n | renew outdated, settle, plan
//   side stream:                               | copies for n + 1    |
//
// Only the main stream changes where a record is, so no result depends on when the copies run.
// Replacement is by CLOCK: a hand goes round the lines and frees those that neither of the last two
// batches asked for, which leaves frequent keys on the device.
#pragma once

#include "embedding/kernels/batch.h"
#include "embedding/kernels/row_store.h"
#include "embedding/kernels/vec4.h"

namespace hastu::embedding {

struct MigrationState {
  int64_t round;
  int32_t free_count;
  int32_t wanted;
  int32_t arriving, leaving;
  int32_t clock_hand;
};

struct Migration {
  MigrationState* state;
  int32_t* free_lines;  // a stack
  int32_t* moves;       // the arriving lines, then the leaving ones
  int64_t* asked_in;    // by line: the last round that asked for it
};

struct PlanMoves {
  Directory directory;
  RowStore rows;
  Migration migration;
  KeyList keys;

  template <class Grid>
  HASTU_HOST_DEVICE void operator()(Grid& grid) const {
    MigrationState& state = *migration.state;
    const int64_t round = state.round + 1;
    const int64_t clock_hand = state.clock_hand;
    grid.once([&] { state.wanted = 0; });
    grid.for_each(state.arriving + state.leaving,
                  [&](int32_t move) { settle(migration.moves[move]); });

    const int32_t free_count = state.free_count;
    grid.for_each(keys.size(), [&](int32_t item) { ask(keys.values[item], round, free_count); });
    const int32_t wanted = state.wanted;
    const int32_t arriving = lesser(wanted, free_count);

    // The next round may want a little more than this one.
    const int64_t lacking = greater(wanted + wanted / 4 - (free_count - arriving), 0);
    const auto reach = static_cast<int32_t>(lesser<int64_t>(4 * lacking, rows.line_count));
    const auto line_at = [&](int32_t step) {
      return static_cast<int32_t>((clock_hand + step) % rows.line_count);
    };
    int32_t idle = grid.select(
        reach,
        [&](int32_t step) {
          const int32_t line = line_at(step);
          return rows.states[line] == LineState::kHeld && migration.asked_in[line] < round - 1;
        },
        [&](int32_t step, int32_t index) {
          if (index >= lacking) return;
          rows.states[line_at(step)] = LineState::kLeaving;
          migration.moves[arriving + index] = line_at(step);
          if (index == lacking - 1) state.clock_hand = line_at(step + 1);
        });
    grid.once([&] {
      if (idle < lacking) state.clock_hand = line_at(reach);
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
    migration.free_lines[atomic::increment(migration.state->free_count)] = line;
  }

  HASTU_HOST_DEVICE void ask(int64_t key, int64_t round, int32_t free_count) const {
    constexpr int32_t kClaimed = -2;  // by another occurrence of the key
    const int32_t slot = directory.find(key);
    if (slot == kNone) return;
    int32_t line = rows.lines[slot];
    if (line >= 0 && migration.asked_in[line] != round) migration.asked_in[line] = round;
    if (line != kNone || atomic::compare_and_swap(rows.lines[slot], kNone, kClaimed) != kNone)
      return;

    const int32_t move = atomic::increment(migration.state->wanted);
    if (move < free_count) {
      line = migration.free_lines[free_count - 1 - move];
      migration.moves[move] = line;
      migration.asked_in[line] = round;
      rows.owners[line] = slot;
      rows.states[line] = LineState::kArriving;
    }
    atomic::exchange(rows.lines[slot], line);
  }
};

// An item is a move. A key that is in every batch is always written while it arrives, and would
// never get in if its outdated copy were not renewed.
template <bool kAligned>
struct CopyMoves {
  RowStore rows;
  Migration migration;
  bool only_outdated;

  HASTU_HOST_DEVICE int32_t items() const {
    return migration.state->arriving + (only_outdated ? 0 : migration.state->leaving);
  }

  template <class Warp>
  HASTU_HOST_DEVICE void operator()(int32_t item, Warp warp) const {
    // Arrivals and departures take turns, so that the bus works in both directions at once.
    const int32_t arriving = migration.state->arriving;
    const int32_t leaving = items() - arriving;
    const int32_t pairs = lesser(arriving, leaving);
    const bool arrives = item / 2 < pairs ? item % 2 == 0 : arriving > leaving;
    const int32_t index = item / 2 < pairs ? item / 2 : item - pairs;
    const int32_t line = migration.moves[arrives ? index : arriving + index];
    if (only_outdated && rows.states[line] != LineState::kOutdated) return;

    float* const host = rows.host_record(rows.owners[line]);
    float* const to = arrives ? rows.line(line) : host;
    const float* const from = arrives ? host : rows.line(line);
    const RowAccess<kAligned> access{rows.stride};
    warp.for_each(access.count(), [&](int vec) { access.store(to, vec, access.load(from, vec)); });
  }
};

}  // namespace hastu::embedding
