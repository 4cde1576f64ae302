// Changes to store, and what a store holds, as text.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "state/store.h"

namespace hastu::test {

inline state::Post post_of(const std::string& user, const std::string& item, int64_t time = 1) {
  return {.user = user, .events = {.items = {item}, .times = {time}}};
}

inline state::Erasure erasure_of(const std::string& user, int64_t until = 100) {
  return {state::key_of_user(user), until};
}

inline void append(state::Store& store, const std::vector<state::Change>& changes) {
  std::vector<state::Entry> entries;
  entries.reserve(changes.size());
  for (const state::Change& change : changes) entries.push_back(state::entry_of(change));
  store.append(entries);
}

inline std::string text_of(const state::Post& post) {
  return fmt::format("{}:{}", post.user, fmt::join(post.events.items, ","));
}
inline std::string text_of(const state::Erasure& erasure) {
  return fmt::format("erased until {}", erasure.until);
}
inline std::string text_of(const state::ItemChange& change) {
  return change.item + change.cells;
}

// "1 ann:a,b" for each record.
inline std::vector<std::string> records_in(state::Store& store, int64_t after = 0) {
  std::vector<std::string> lines;
  store.read(after, [&](const state::Record& record) {
    lines.push_back(std::to_string(record.sequence) + ' ' +
                    std::visit([](const auto& change) { return text_of(change); }, record.change));
  });
  return lines;
}

}  // namespace hastu::test
