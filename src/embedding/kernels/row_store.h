// Where the record of a slot is: its row, followed by its optimiser's state.
//
// If all records fit the device, slot s has line s of its memory. If not, that memory is a cache.
// Every slot then has a record in pinned host memory, which kernels reach directly, and some slots
// have a cache line, which then holds the current record. prefetch.h moves records between the two,
// beside other work. A move is a copy: its source stays current until the move is settled, and a
// write before that invalidates the copy.
#pragma once

#include <cstdint>

#include "embedding/kernels/thread_groups.h"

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
  float* cache;  // [lines, stride]

  // Null if all records fit the device.
  float* host;        // [slots, stride]
  int32_t* lines;     // [slots]: the line of each, or kNone
  int32_t* owners;    // [lines]: the slot of each
  LineState* states;  // [lines]

  HASTU_HOST_DEVICE float* line(int32_t index) const { return cache + int64_t{index} * stride; }
  HASTU_HOST_DEVICE float* host_record(int32_t slot) const { return host + int64_t{slot} * stride; }

  HASTU_HOST_DEVICE float* record(int32_t slot) const {
    if (host == nullptr) return line(slot);
    const int32_t index = lines[slot];
    return index != kNone && states[index] <= LineState::kLeaving ? line(index) : host_record(slot);
  }

  // Invalidates a move in flight. It never changes what record() returns.
  HASTU_HOST_DEVICE void note_write(int32_t slot) const {
    if (host == nullptr || lines[slot] == kNone) return;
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

  template <class Warp>
  HASTU_HOST_DEVICE void operator()(int32_t item, Warp warp) const {
    float* const inside = rows.record(slots[item]);
    float* const outside = buffer + int64_t{item} * rows.stride;
    float* const to = into_table ? inside : outside;
    const float* const from = into_table ? outside : inside;
    warp.for_each(rows.stride, [&](int column) { to[column] = from[column]; });
  }
};

}  // namespace hastu::embedding
