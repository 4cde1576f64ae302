// What each `hastu update` of a run found and did. The run keeps them, a line of JSON each.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace hastu::store {

inline constexpr const char* kUpdatesFile = "updates.jsonl";

struct UpdateRecord {
  enum class Outcome { kNothingNew, kPublished, kRefused };
  static constexpr std::array kOutcomeNames{"nothing_new", "published", "refused"};

  Outcome outcome = Outcome::kNothingNew;
  int64_t time = 0;  // Unix seconds
  double seconds = 0;
  int64_t events = 0, new_users = 0, new_items = 0;  // that had been posted
  int64_t erased_events = 0;                         // of the run's log

  // The old model on the posted events; and on the newest of them, it and the new one.
  std::string metric;
  int64_t scored = 0;
  std::optional<double> quality, newest_before, newest_after;

  int64_t published = 0, refused = 0;  // of all the run's updates so far

  UpdateRecord next() const { return {.published = published, .refused = refused}; }
  std::string to_json() const;  // one line
};

// Older records make way once there are some thousands.
void add_update(const std::filesystem::path& run, const UpdateRecord& record);

// Nothing if there is none, or if its line is damaged: no answer rests on it.
std::optional<UpdateRecord> last_update(const std::filesystem::path& run);

}  // namespace hastu::store
