#include "state/run_state.h"

#include <algorithm>
#include <fstream>

#include "core/files.h"
#include "core/json.h"
#include "core/text.h"

namespace hastu::state {
namespace {

// A line for each location, as a JSON string.
constexpr const char* kOtherStatesFile = "states.jsonl";
constexpr size_t kMostNotedBytes = 16 << 20;

// The same from any working folder.
std::string canonical_location(const std::string& location) {
  return is_redis(location) ? location : std::filesystem::weakly_canonical(location).string();
}

std::vector<std::string> states_of(const std::filesystem::path& run) {
  std::vector<std::string> locations{canonical_location(location_for(run))};
  const std::filesystem::path file = run / kOtherStatesFile;
  if (!std::filesystem::exists(file)) return locations;
  const std::string text = read_text(file, kMostNotedBytes);
  for (const std::string_view line : split(text, '\n')) {
    locations.push_back(JsonField::parse(line, file.string()).text());
  }
  return locations;
}

}  // namespace

std::string location_for(const std::filesystem::path& run, const std::string& given) {
  return given.empty() ? (run / "state").string() : given;
}

// Appending lets several servers do it at once.
void note_erasures(const std::filesystem::path& run, const Store& store) {
  const std::string location = canonical_location(store.name());
  if (std::ranges::count(states_of(run), location) > 0) return;
  std::ofstream file(run / kOtherStatesFile, std::ios::app);
  if (!(file << Json(location).dump() + '\n' << std::flush)) {
    throw Error("cannot write {}", (run / kOtherStatesFile).string());
  }
}

void inherit_erasures(const std::filesystem::path& run, const std::filesystem::path& earlier) {
  if (!std::filesystem::is_directory(earlier)) return;
  for (const std::string& location : states_of(earlier)) {
    if (!is_redis(location) && !std::filesystem::exists(location)) continue;
    note_erasures(run, *open_store(location));
  }
}

Erasures erasures_for(const std::filesystem::path& run, const Position& absorbed) {
  Erasures erasures;
  if (!std::filesystem::is_directory(run)) return erasures;
  for (const std::string& location : states_of(run)) {
    std::vector<std::pair<int64_t, Erasure>> found;
    const Position end = open_store(location)->read(0, [&](const Record& record) {
      const auto* erasure = std::get_if<Erasure>(&record.change);
      if (erasure != nullptr) found.emplace_back(record.sequence, *erasure);
    });
    for (const auto& [sequence, erasure] : found) {
      if (end.state != absorbed.state || sequence > absorbed.sequence) erasures.add(erasure);
    }
  }
  return erasures;
}

}  // namespace hastu::state
