// Reads logs from text, and spells what was read so that a test can compare it with one string.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "core/error.h"
#include "data/log/log.h"
#include "support/fixtures.h"

namespace hastu::data {

// "ann: a@1 b@2; bob: c@3", without the times if there are none.
inline std::string spell(const Interactions& log) {
  std::string text;
  for (int32_t user = 0; user < log.user_count(); ++user) {
    text.append(user == 0 ? "" : "; ").append(log.user_ids[user]).append(":");
    for (int64_t event = log.offsets[user]; event < log.offsets[user + 1]; ++event) {
      text.append(" ").append(log.item_ids[log.items[event]]);
      if (log.has_times()) text.append("@").append(std::to_string(log.times[event]));
    }
  }
  return text;
}

// "sex: F M F"
inline std::string spell(const Feature& feature) {
  std::string text = feature.name + ':';
  for (const int32_t value : feature.values) text.append(" ").append(feature.ids[value]);
  return text;
}

// The action, the contexts and the labels: "rating: 5 3; sex: F; rating>=4 -> 1 0".
inline std::string spell_features(const Interactions& log) {
  std::string text = log.actions ? spell(*log.actions) + "; " : "";
  for (const Feature& context : log.contexts) text += spell(context) + "; ";
  for (const std::string& task : log.tasks) text += task + ' ';
  text += "->";
  for (const int32_t label : log.labels) text += ' ' + std::to_string(label);
  return text;
}

// Little-endian, like the machine.
inline std::string utf16(const std::u16string& text) {
  return {reinterpret_cast<const char*>(text.data()), 2 * text.size()};
}

inline std::string refusal_of(const std::filesystem::path& path, const ReadOptions& options) {
  try {
    return "accepted as " + read_log(path, options).description;
  } catch (const InputError& error) {
    return error.what();
  }
}

inline std::string refusal_of(const std::filesystem::path& path, const std::string& columns = "") {
  return refusal_of(path, ReadOptions{.columns = columns});
}

class LogTest : public ::testing::Test {
 protected:
  Log read(const std::string& text, const ReadOptions& options = {}) const {
    return read_log(folder.write("log", text), options);
  }
  std::string events(const std::string& text, const std::string& columns = "") const {
    return spell(read(text, {.columns = columns}).interactions);
  }
  std::string refusal(const std::string& text, const std::string& columns = "") const {
    return refusal_of(folder.write("log", text), columns);
  }

  std::string events_with(const std::string& text, const ReadOptions& options) const {
    return spell(read(text, options).interactions);
  }
  std::string refusal_with(const std::string& text, const ReadOptions& options) const {
    return refusal_of(folder.write("log", text), options);
  }

  std::filesystem::path write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((folder / name).parent_path());
    return folder.write(name, text);
  }

  test::ScratchFolder folder;
};

}  // namespace hastu::data
