#include "model/query_log.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "data/log/id_key.h"

namespace hastu::model {
namespace {

void append_id(const data::IdMap& vocabulary, int32_t index, data::IdMap& ids,
               std::vector<int32_t>& values) {
  if (index >= vocabulary.size()) {
    throw InputError(fmt::format("index {} is outside {} known IDs", index, vocabulary.size()));
  }
  values.push_back(ids.add(index < 0 ? data::kUnknownId : vocabulary[index]));
}

void check_count(const char* what, size_t given, size_t needed) {
  if (given == needed) return;
  throw InputError(
      fmt::format("the model reads {} {} of this history, got {}", needed, what, given));
}

}  // namespace

QueryLog::QueryLog(const ModelConfig& config, const data::Interactions* vocabulary)
    : config_(config), vocabulary_(vocabulary) {
  log_.contexts.resize(config.context_tokens());
  if (config.tokens_per_event() > 1) log_.actions.emplace();
}

// After the inputs comes a target, of which only the time is read.
void QueryLog::add(const Query& query) {
  const auto length =
      static_cast<int32_t>(std::min<size_t>(query.items.size(), config_.max_history));
  if (length == 0) throw InputError("a history needs at least one item");
  windows_.push_back({.first = std::ssize(log_.items),
                      .length = length,
                      .sample = static_cast<int32_t>(windows_.size()),
                      .unscored = length - 1});
  if (config_.features) {
    add_features(query, length);
  } else {
    log_.items.insert(log_.items.end(), query.items.end() - length, query.items.end());
  }
  log_.items.push_back(0);
  if (config_.reads_times()) {
    check_count("times", query.times.size(), query.items.size());
    log_.times.insert(log_.times.end(), query.times.end() - length, query.times.end());
    log_.times.push_back(query.query_time);
  }
}

void QueryLog::add_features(const Query& query, int32_t length) {
  log_.user_ids.add(std::to_string(log_.user_count()));
  for (const int32_t item : query.items.last(length)) {
    append_id(vocabulary_->item_ids, item, log_.item_ids, log_.items);
  }
  if (log_.actions) {
    check_count("actions", query.actions.size(), query.items.size());
    for (const int32_t action : query.actions.last(length)) {
      append_id(vocabulary_->actions.value().ids, action, log_.actions->ids, log_.actions->values);
    }
    log_.actions->values.push_back(0);
  }
  if (log_.contexts.empty()) return;
  check_count("contexts", query.contexts.size(), log_.contexts.size());
  for (size_t context = 0; context < log_.contexts.size(); ++context) {
    append_id(vocabulary_->contexts.at(context).ids, query.contexts[context],
              log_.contexts[context].ids, log_.contexts[context].values);
  }
}

Events QueryLog::events(const Device& device) const {
  return config_.features ? Events(device, log_) : Events(device, log_.items, log_.times);
}

}  // namespace hastu::model
