// A made-up log for demonstrations and tests, with an order that a sequence model can learn.
#pragma once

#include <cstdint>
#include <iosfwd>

#include "data/log/interactions.h"

namespace hastu::data {

struct SyntheticOptions {
  int32_t users = 2000;
  int32_t items = 1000;  // at most: an item that nobody picks is not in the log
  int32_t mean_length = 40;
  uint64_t seed = 0;
};

// Users are named "1", "2", ... Every user has at least 5 events, and no two at the same time.
Interactions synthetic_log(const SyntheticOptions& options = {});

// CSV with the header user_id,item_id,timestamp, which read_log() turns into synthetic_log().
void write_synthetic_log(std::ostream& out, const SyntheticOptions& options = {});

// CSV with the header item_id,title,genre,price, and a row for each item that the log could have.
void write_synthetic_items(std::ostream& out, const SyntheticOptions& options = {});

}  // namespace hastu::data
