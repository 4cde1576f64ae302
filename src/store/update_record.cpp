#include "store/update_record.h"

#include <algorithm>
#include <fstream>
#include <iterator>

#include "core/error.h"
#include "core/files.h"
#include "core/json.h"

namespace hastu::store {
namespace {

constexpr int kUpdateVersion = 1;
constexpr int64_t kKeptBytes = 1 << 20;
constexpr int64_t kLongestLine = 4096;

// The whole lines among a file's last bytes.
std::string last_lines(const std::filesystem::path& path, int64_t bytes) {
  std::ifstream file(path, std::ios::ate);
  const int64_t size = file.tellg();
  file.seekg(std::max<int64_t>(size - bytes, 0));
  std::string text(std::istreambuf_iterator<char>(file), {});
  text.erase(text.rfind('\n') + 1);
  if (size > bytes) text.erase(0, text.find('\n') + 1);
  return text;
}

UpdateRecord parse_update(const JsonField& json) {
  json["version"].integer(kUpdateVersion, kUpdateVersion);
  const auto count = [&](const char* key) { return json[key].integer(0, INT64_MAX / 2); };
  return {.outcome = json["outcome"].text() == "published" ? UpdateRecord::Outcome::kPublished
                                                           : UpdateRecord::Outcome::kRefused,
          .time = count("time"),
          .seconds = json["seconds"].number(),
          .events = count("events"),
          .new_users = count("new_users"),
          .new_items = count("new_items"),
          .erased_events = count("erased_events"),
          .metric = json["metric"].text() == "log_loss" ? "log_loss" : "ndcg@10",
          .scored = count("scored"),
          .quality = json["quality"].number_or_null(),
          .newest_before = json["newest_before"].number_or_null(),
          .newest_after = json["newest_after"].number_or_null(),
          .published = count("published"),
          .refused = count("refused")};
}

}  // namespace

std::string UpdateRecord::to_json() const {
  return Json{{"version", kUpdateVersion},
              {"outcome", kOutcomeNames[static_cast<size_t>(outcome)]},
              {"time", time},
              {"seconds", seconds},
              {"events", events},
              {"new_users", new_users},
              {"new_items", new_items},
              {"erased_events", erased_events},
              {"metric", metric},
              {"scored", scored},
              {"quality", quality},
              {"newest_before", newest_before},
              {"newest_after", newest_after},
              {"published", published},
              {"refused", refused}}
      .dump();
}

void add_update(const std::filesystem::path& run, const UpdateRecord& record) {
  const std::filesystem::path path = run / kUpdatesFile;
  remove_unfinished_writes(path);
  write_atomically(path, last_lines(path, kKeptBytes) + record.to_json() + '\n');
}

std::optional<UpdateRecord> last_update(const std::filesystem::path& run) {
  std::string lines = last_lines(run / kUpdatesFile, kLongestLine);
  if (lines.empty()) return std::nullopt;
  lines.pop_back();
  try {
    return parse_update(JsonField::parse(lines.substr(lines.rfind('\n') + 1), kUpdatesFile));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace hastu::store
