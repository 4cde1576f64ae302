// The settings of a run, and how gin bindings set them. docs/configs.md describes every key.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/config.h"
#include "model/retriever.h"
#include "train/gin.h"

namespace hastu::train {

struct Config {
  model::ModelConfig model;
  model::StepConfig step;

  // Unset, these follow from the log and the other settings. fit_to_log() passes them to `model`.
  std::optional<int> positions;
  std::optional<model::TimeBias> time_bias;

  int epochs = 100;
  bool shuffle = true;
  model::Removed removed = model::Removed::kInputItems;
  int epochs_between_evaluations = 1;  // 0 for one evaluation, at the end
  int epochs_between_checkpoints = 0;  // 0 to go by time alone
  float seconds_between_checkpoints = 60;
};

// The bindings of a file (unless its path is empty), and after them those of --set.
std::vector<gin::Binding> read_bindings(const std::filesystem::path& file,
                                        const std::vector<std::string>& overrides);

// `base` with the bindings applied in order. Throws an InputError that starts with the origin of a
// binding whose key or value is misspelt, out of range or not supported.
Config configure(Config base, const std::vector<gin::Binding>& bindings);

// Settles what depends on the log. Throws InputError if the config needs times and there are none.
Config fit_to_log(Config config, int32_t items, bool has_times);

struct Setting {
  std::string key;
  std::string value;  // in gin's syntax
  bool may_change_on_resume;
};
std::vector<Setting> settings_of(Config config);  // of every key, always in the same order
std::string to_gin(const Config& config);

}  // namespace hastu::train
