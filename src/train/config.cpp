#include "train/config.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include "core/error.h"
#include "core/files.h"
#include "train/config_keys.h"

namespace hastu::train {
namespace {

constexpr size_t kMaxConfigBytes = 1 << 20;
constexpr int kSparePositions = 11;  // the paper has N = 211 for 200 inputs

// Levenshtein's distance, blind to letter case.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[j - 1]));
      const size_t best = std::min({diagonal + (same ? 0 : 1), row[j] + 1, row[j - 1] + 1});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

// How far `written` is from `key`. The field counts for more than the class, so that the right
// field in the wrong class is found; a part of a field ("batch_size") counts as one slip.
size_t distance_to_key(std::string_view written, std::string_view key) {
  const auto class_of = [](std::string_view name) { return name.substr(0, name.rfind('.')); };
  const auto field_of = [](std::string_view name) { return name.substr(name.rfind('.') + 1); };
  size_t field = edit_distance(field_of(written), field_of(key));
  if (field_of(written).size() > 3 && field_of(key).find(field_of(written)) != std::string::npos) {
    field = std::min<size_t>(field, 1);
  }
  return 4 * field + edit_distance(class_of(written), class_of(key));
}

[[noreturn]] void refuse_key(const gin::Binding& binding, const std::vector<Key>& keys) {
  const std::vector<std::string> unsupported = unsupported_keys();
  if (std::ranges::count(unsupported, binding.key) > 0) {
    throw InputError(
        fmt::format("{}: {} is a key of NVIDIA's that is not supported; remove it "
                    "(docs/configs.md lists the keys)",
                    binding.origin, binding.key));
  }
  std::vector<std::string> names(keys.size());
  std::ranges::transform(keys, names.begin(), &Key::name);
  names.insert(names.end(), unsupported.begin(), unsupported.end());
  const auto nearest = std::ranges::min_element(
      names, {}, [&](const std::string& name) { return distance_to_key(binding.key, name); });
  std::string advice = "docs/configs.md lists the keys";
  if (distance_to_key(binding.key, *nearest) <= binding.key.size()) {
    const bool supported = nearest < names.begin() + std::ssize(keys);
    advice = fmt::format("did you mean {}{}?", *nearest, supported ? "" : " (not supported)");
  }
  throw InputError(fmt::format("{}: unknown key {}; {}", binding.origin, binding.key, advice));
}

}  // namespace

std::vector<gin::Binding> read_bindings(const std::filesystem::path& file,
                                        const std::vector<std::string>& overrides) {
  std::vector<gin::Binding> bindings;
  if (!file.empty()) bindings = gin::parse(read_text(file, kMaxConfigBytes), file.string());
  for (const std::string& argument : overrides) bindings.push_back(gin::parse_override(argument));
  return bindings;
}

Config configure(Config base, const std::vector<gin::Binding>& bindings) {
  const std::vector<Key> keys = keys_of(base);
  for (const gin::Binding& binding : bindings) {
    const auto key = std::ranges::find(keys, usual_name(binding.key), &Key::name);
    if (key == keys.end()) refuse_key(binding, keys);
    if (!binding.scope.empty()) {
      throw InputError(fmt::format("{}: {} would have no effect in the scope {}/", binding.origin,
                                   binding.key, binding.scope));
    }
    try {
      key->set(binding.value);
    } catch (const InputError& rule) {
      throw InputError(fmt::format("{}: {} {}, got {}", binding.origin, binding.key, rule.what(),
                                   gin::to_string(binding.value)));
    }
  }
  return base;
}

Config fit_to_log(Config config, int32_t items, bool has_times) {
  using model::TimeBias;
  model::ModelConfig& network = config.model;
  network.items = items;
  network.positions = config.positions.value_or(network.max_history + kSparePositions);
  network.time_bias = config.time_bias.value_or(has_times ? TimeBias::kOwnEvent : TimeBias::kNone);
  if (network.time_bias != TimeBias::kNone && !has_times) {
    throw InputError(
        "NetworkArgs.time_bias needs times, and the log has none; name their column with "
        "--columns time=NAME, or add --set NetworkArgs.time_bias=none");
  }
  config.positions = network.positions;
  config.time_bias = network.time_bias;
  return config;
}

std::vector<Setting> settings_of(Config config) {
  std::vector<Setting> settings;
  for (const Key& key : keys_of(config)) {
    settings.push_back({key.name, key.get(), key.may_change_on_resume});
  }
  return settings;
}

std::string to_gin(const Config& config) {
  std::string text;
  for (const Setting& setting : settings_of(config)) {
    text += fmt::format("{} = {}\n", setting.key, setting.value);
  }
  return text;
}

}  // namespace hastu::train
