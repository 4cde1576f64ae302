// Where the record of a slot is: its row, followed by its optimiser's state.
//
// If all records fit the device, slot s has line s of its memory. If not, each slot has a home in
// host memory, which kernels reach directly, and some slots have a line, which then holds the
// record. prefetch.h moves records between the two, beside other work. A move is a copy: its source
// stays the record's place until the move is settled, and a write before that voids the copy.
#pragma once

#include <cstdint>

#include "embedding/kernels/team.h"

namespace hastu::embedding {

enum class LineState : uint8_t {
  kHeld,
  kLeaving,
  kArriving,
  kOutdated,  // it was arriving when the record was written
  kFree,
};

struct RowStore {
  int32_t width;
  int32_t stride;  // the floats of a record
  int32_t line_count;
  float* near;  // [lines, stride]

  // Null if all records fit the device.
  float* far;         // [slots, stride]
  int32_t* lines;     // [slots]: the line of each, or kNone
  int32_t* owners;    // [lines]: the slot of each
  LineState* states;  // [lines]

  HASTU_HOST_DEVICE float* line(int32_t index) const { return near + int64_t{index} * stride; }
  HASTU_HOST_DEVICE float* home(int32_t slot) const { return far + int64_t{slot} * stride; }

  HASTU_HOST_DEVICE float* record(int32_t slot) const {
    if (far == nullptr) return line(slot);
    const int32_t index = lines[slot];
    return index != kNone && states[index] <= LineState::kLeaving ? line(index) : home(slot);
  }

  // It never changes what record() returns.
  HASTU_HOST_DEVICE void note_write(int32_t slot) const {
    if (far == nullptr || lines[slot] == kNone) return;
    LineState& state = states[lines[slot]];
    if (state == LineState::kLeaving) state = LineState::kHeld;
    if (state == LineState::kArriving) state = LineState::kOutdated;
  }
};

// Gives the first slots the lines.
struct ResetLines {
  RowStore rows;

  HASTU_HOST_DEVICE void operator()(int32_t line) const {
    rows.lines[line] = line;
    rows.owners[line] = line;
    rows.states[line] = LineState::kHeld;
  }
};

// Copies whole records from the table to a dense buffer, or back.
struct CopyRecords {
  RowStore rows;
  const int32_t* slots;
  float* buffer;
  bool into_table;

  template <class Lanes>
  HASTU_HOST_DEVICE void operator()(int32_t item, Lanes lanes) const {
    float* const inside = rows.record(slots[item]);
    float* const outside = buffer + int64_t{item} * rows.stride;
    float* const to = into_table ? inside : outside;
    const float* const from = into_table ? outside : inside;
    lanes.for_each(rows.stride, [&](int column) { to[column] = from[column]; });
  }
};

}  // namespace hastu::embedding
