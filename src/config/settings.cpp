// A config as its user sees it: the settings, those without effect, and those that have changed.
#include <fmt/format.h>

#include <set>

#include "config/benchmark.h"
#include "config/instances.h"
#include "config/keys.h"
#include "config/tables.h"

namespace hastu::config {
namespace {

using namespace keys;

struct Entry {
  Setting setting;
  std::string why_unused;
  bool was_bound;
};

Entry entry_of(const Key& key, const std::string& name, bool was_bound) {
  return {{name, key.get(), key.may_change_on_resume}, key.why_unused, was_bound};
}

// Why no instance that the run uses sees `binding`, or nothing if one does.
std::string why_unreached(const Config& config, const std::vector<std::string>& in_use,
                          const gin::Binding& binding) {
  if (config.dataset.benchmark) {
    const auto sees = [&](const std::string& reference) { return applies_to(binding, reference); };
    return std::ranges::any_of(in_use, sees) ? "" : "nothing that the benchmark uses refers to it";
  }
  if (sets_log_tables(config, binding)) {
    if (!config.has_dynamic_tables()) return kNoDynamicTables;
    const bool names = binding.key.ends_with("_names") || binding.key.ends_with("_name");
    return names && binding.scope.empty() ? "it needs the scope of one table" : "";
  }
  if (is_bound(config, "BenchmarkDatasetArgs.")) return kNamedDataSet;
  return binding.key.starts_with("EmbeddingArgs.") ? "DynamicEmbeddingArgs sets a log's tables"
                                                   : "there is no BenchmarkDatasetArgs";
}

// The unscoped settings of a log's tables, whether or not they were bound, and then what was bound.
std::vector<Entry> instance_entries(const Config& config) {
  const std::vector<std::string> in_use =
      config.dataset.benchmark ? instances_in_use(config) : std::vector<std::string>();
  std::vector<Entry> entries;
  const auto add = [&](Scope& scope, const gin::Binding& binding, bool was_bound) {
    Entry entry = entry_of(*find_key(scope.keys(), binding.key), binding.name(), was_bound);
    const std::string unreached = why_unreached(config, in_use, binding);
    if (!unreached.empty()) entry.why_unused = unreached;
    entries.push_back(std::move(entry));
  };
  std::optional<Scope> scope(std::in_place, config, "");
  for (const Key& key : scope->keys()) {
    const bool was_bound = config.given.instances.contains(key.name);
    if (was_bound || !config.dataset.benchmark) add(*scope, {.key = key.name}, was_bound);
  }
  std::string scope_name;
  for (const auto& [name, binding] : config.given.instances) {
    if (binding.scope.empty()) continue;
    if (binding.scope != scope_name) scope.emplace(config, scope_name = binding.scope);
    add(*scope, binding, true);
  }
  return entries;
}

std::vector<Entry> entries_of(Config& config) {
  std::vector<Entry> entries;
  const Keys keys = keys_of(config);
  const auto was_bound = [&](const Key& key) { return config.given.origins.contains(key.name); };
  for (const Key& key : keys) {
    if (key.printed_as.empty()) {
      const bool by_other_name = std::ranges::any_of(
          keys, [&](const Key& other) { return other.printed_as == key.name && was_bound(other); });
      entries.push_back(entry_of(key, key.name, was_bound(key) || by_other_name));
    }
  }
  std::ranges::move(instance_entries(config), std::back_inserter(entries));
  return entries;
}

// Of a key that `config` does not list: a scope has the outer scopes' values.
std::string unlisted_value(const Config& config, const std::string& name) {
  Scope scope(config, scope_of(name));
  const Key* key = find_key(scope.keys(), name.substr(name.rfind('/') + 1));
  return key == nullptr ? "None" : key->get();
}

}  // namespace

std::vector<Setting> settings_of(Config config) {
  const bool awaits_log = config.has_stages() && config.model.schema.features.empty();
  std::vector<Setting> settings;
  for (const Entry& entry : entries_of(config)) {
    const bool is_settled =
        entry.why_unused.empty() && !(awaits_log && is_chosen_from_log(entry.setting.key));
    if (entry.was_bound || is_settled) settings.push_back(entry.setting);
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

std::map<std::string, std::string> overridden_defaults(Config config, const std::string& choices) {
  const std::string task = config.model.ranking ? "RankingArgs.prediction_head_bias = True\n" : "";
  Config usual = configure({}, gin::parse(task + choices, "the run's choices"));
  std::map<std::string, std::string> all, overridden;
  for (const auto& [setting, why_unused, is_chosen] : entries_of(usual)) {
    all[setting.key] = !is_chosen && is_chosen_from_log(setting.key) ? "by the log" : setting.value;
  }
  for (const auto& [setting, why_unused, was_bound] : entries_of(config)) {
    const std::string& value = all.try_emplace(setting.key, "None").first->second;
    if (was_bound && value != setting.value) overridden[setting.key] = value;
  }
  return overridden;
}

std::string Note::sentence() const {
  return fmt::format("{} has no effect: {}", key, reason);
}

std::vector<Note> notes_on(Config config) {
  std::vector<Note> notes;
  for (const Entry& entry : entries_of(config)) {
    if (entry.was_bound && !entry.why_unused.empty()) {
      notes.push_back({entry.setting.key, entry.why_unused});
    }
  }
  return notes;
}

std::vector<Change> changes_between(Config before, Config after) {
  const std::vector<Entry> old_entries = entries_of(before);
  const std::vector<Entry> new_entries = entries_of(after);
  const auto value_in = [](const Config& config, const std::vector<Entry>& entries,
                           const std::string& name) {
    const auto entry =
        std::ranges::find(entries, name, [](const Entry& each) { return each.setting.key; });
    return entry == entries.end() ? unlisted_value(config, name) : entry->setting.value;
  };

  if (before.model.ranking.has_value() != after.model.ranking.has_value()) {
    return {{before.model.ranking ? "the model from ranking to retrieval"
                                  : "the model from retrieval to ranking",
             false}};
  }
  std::vector<Change> changes;
  std::set<std::string> seen;
  for (const std::vector<Entry>* entries : {&old_entries, &new_entries}) {
    for (const Entry& entry : *entries) {
      const std::string& name = entry.setting.key;
      if (!seen.insert(name).second) continue;
      const std::string old_value = value_in(before, old_entries, name);
      const std::string new_value = value_in(after, new_entries, name);
      if (old_value == new_value) continue;
      changes.push_back({fmt::format("{} from {} to {}", name, old_value, new_value),
                         entry.setting.may_change_on_resume});
    }
  }
  return changes;
}

}  // namespace hastu::config
