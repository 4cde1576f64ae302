// Small synthetic logs, made in memory.
#pragma once

#include <cctype>
#include <string>
#include <vector>

#include "core/random.h"
#include "data/log/interactions.h"

namespace hastu::test {

// One user a string, and one item a letter. A capital has the label 1.
inline data::Interactions log_of(const std::vector<std::string>& histories) {
  data::Interactions log{.tasks = {"capital"}};
  for (const std::string& history : histories) {
    log.user_ids.add(std::to_string(log.user_count()));
    for (const char letter : history) {
      log.items.push_back(
          log.item_ids.add(std::string(1, static_cast<char>(std::tolower(letter)))));
      log.labels.push_back(std::isupper(letter) != 0 ? 1 : 0);
    }
    log.offsets.push_back(std::ssize(log.items));
  }
  return log;
}

// With two tasks and a context. Nine times in ten, task 0 follows from the item, and task 1 from a
// trait of the user that only the earlier actions show. An action is its label.
inline data::Interactions labelled_log(int users = 60, uint64_t seed = 0) {
  constexpr int kItems = 40;
  data::Interactions log{.actions = data::Feature{.name = "reaction"},
                         .contexts = {{.name = "country"}},
                         .tasks = {"by_item", "by_user"}};
  for (int user = 0; user < users; ++user) {
    const RandomKey key = RandomKey(seed).child(user);
    log.user_ids.add(std::to_string(seed * 1000 + user));
    log.contexts[0].values.push_back(log.contexts[0].ids.add(std::to_string(key.below(0, 3))));
    const uint32_t trait = key.below(1, 2);
    for (uint32_t event = 0; event < 14 + key.below(2, 10); ++event) {
      const RandomKey draws = key.child(10 + event);
      const uint32_t item = draws.below(0, kItems) + 10 * seed;  // a later seed has new items
      const uint32_t noise = (draws.uniform(1) < 0.1 ? 1 : 0) + (draws.uniform(2) < 0.1 ? 2 : 0);
      log.items.push_back(log.item_ids.add("item" + std::to_string(item)));
      log.times.push_back(1000 * event + user);
      log.labels.push_back(static_cast<int32_t>((item % 2 + 2 * trait) ^ noise));
      log.actions->values.push_back(log.actions->ids.add(std::to_string(log.labels.back())));
    }
    log.offsets.push_back(std::ssize(log.items));
  }
  return log;
}

}  // namespace hastu::test
