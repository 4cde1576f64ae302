#include "config/config.h"

#include <fmt/format.h>

#include "config/instances.h"
#include "config/keys.h"
#include "core/error.h"
#include "core/files.h"

namespace hastu::config {
namespace {

using namespace keys;

constexpr size_t kMaxConfigBytes = 1 << 20;
constexpr size_t kMaxInstanceBindings = 1024;

bool binds(const std::vector<gin::Binding>& bindings, std::string_view key) {
  return std::ranges::count(bindings, key, &gin::Binding::key) > 0;
}

void bind_instance(Config& config, const Key& key, const gin::Binding& binding) {
  assign(key, binding);
  config.given.instances[binding.name()] = binding;
  if (config.given.instances.size() <= kMaxInstanceBindings) return;
  throw InputError(fmt::format("{}: tables, features and distributions have over {} settings",
                               binding.origin, kMaxInstanceBindings));
}

constexpr int kMostConfigFiles = 64;

// As in gin, a relative path starts from the working folder. If no file is there, it starts from
// the file that includes it.
std::vector<gin::Binding> read_with_includes(const std::filesystem::path& file, int& files_left) {
  if (--files_left < 0) {
    throw InputError("a config has at most {} files; does one include itself?", kMostConfigFiles);
  }
  return gin::parse(read_text(file, kMaxConfigBytes), file.string(), [&](const std::string& path) {
    std::error_code unreadable;
    const bool is_there = std::filesystem::exists(path, unreadable);
    return read_with_includes(is_there ? std::filesystem::path(path) : file.parent_path() / path,
                              files_left);
  });
}

}  // namespace

Keys keys::keys_of(Config& config) {
  Keys all;
  for (const auto table : {trainer_keys, dataset_keys, benchmark_keys, network_keys, optimizer_keys,
                           retrieval_keys, ranking_keys}) {
    std::ranges::move(table(config), std::back_inserter(all));
  }
  return all;
}

std::string Metric::name() const {
  if (kind == Kind::kAuc) return "AUC";
  if (kind == Kind::kLogLoss) return "log_loss";
  if (kind == Kind::kMrr) return "MRR";
  return fmt::format("{}@{}", kind == Kind::kHitRate ? "HR" : "NDCG", cutoff);
}

bool Config::has_nvidia_defaults() const {
  return !dataset.name.empty() || is_bound(*this, "BenchmarkDatasetArgs.");
}

int64_t Config::last_step(int64_t steps_an_epoch) const {
  if (!max_steps) return steps_an_epoch * std::max(epochs, 1);
  if (epochs > 0) return std::min<int64_t>(*max_steps, steps_an_epoch * epochs);
  if (*max_steps <= steps_an_epoch * kMaxEpochs) return *max_steps;
  throw InputError(
      fmt::format("TrainerArgs.max_train_iters is {}, which is over {} epochs of {} steps",
                  *max_steps, kMaxEpochs, steps_an_epoch));
}

std::optional<int64_t> Config::max_eval_windows() const {
  if (!max_eval_batches) return std::nullopt;
  return int64_t{*max_eval_batches} * eval_batch_size.value_or(step.batch_size) *
         batch_size_multiple;
}

std::vector<gin::Binding> with_recipe(std::vector<gin::Binding> bindings,
                                      const std::string& origin) {
  if (binds(bindings, "NetworkArgs.num_layers") && binds(bindings, "NetworkArgs.hidden_size") &&
      binds(bindings, "NetworkArgs.num_attention_heads") &&
      binds(bindings, "NetworkArgs.kv_channels") && !binds(bindings, "TrainerArgs.recipe")) {
    bindings.push_back(
        {.key = "TrainerArgs.recipe", .value = {std::string("fixed")}, .origin = origin});
  }
  return bindings;
}

std::vector<gin::Binding> read_bindings(const std::filesystem::path& file,
                                        const std::vector<std::string>& overrides) {
  std::vector<gin::Binding> bindings;
  int files_left = kMostConfigFiles;
  if (!file.empty()) bindings = with_recipe(read_with_includes(file, files_left), file.string());
  for (const std::string& argument : overrides) bindings.push_back(gin::parse_override(argument));
  return bindings;
}

Config configure(Config base, const std::vector<gin::Binding>& bindings) {
  const bool had_max_steps = base.max_steps.has_value();
  const bool had_patience = base.patience > 0;
  Keys keys = keys_of(base);
  Scope trial({}, "");  // only to check the values of instances
  for (const gin::Binding& binding : bindings) {
    if (const Key* of_instance = find_key(trial.keys(), binding.key)) {
      bind_instance(base, *of_instance, binding);
      continue;
    }
    const Key* key = find_key(keys, binding.key);
    if (key == nullptr) {
      keys.insert(keys.end(), trial.keys().begin(), trial.keys().end());
      refuse_unknown_key(binding, keys);
    }
    if (!binding.scope.empty()) {
      throw InputError(fmt::format("{}: {} would have no effect in the scope {}/", binding.origin,
                                   binding.key, binding.scope));
    }
    assign(*key, binding);
    base.given.origins[binding.key] = binding.origin;
  }
  // A stored run binds every key. Turning a setting on unbinds the key whose default depends on it,
  // so that apply_defaults() sets that key anew.
  const auto unbind = [&](const std::string& key) {
    if (!binds(bindings, key)) base.given.origins.erase(key);
  };
  if (base.max_steps && !had_max_steps) unbind("TrainerArgs.num_epochs");
  if (base.patience > 0 && !had_patience) unbind("DatasetArgs.validation");
  const bool gives_length =
      binds(bindings, "TrainerArgs.num_epochs") || binds(bindings, "TrainerArgs.max_train_iters");
  if (base.has_stages() && had_patience && gives_length &&
      !binds(bindings, "TrainerArgs.early_stopping_patience")) {
    base.patience = 0;  // there is no length left to choose
  }
  apply_defaults(base, keys);
  derive_fields(base);
  check_agreement(base);
  return base;
}

}  // namespace hastu::config
