#include "serve/pass/pass_lists.h"

#include <algorithm>

#include "layer/pages.h"
#include "ops/batch.h"

namespace hastu::serve {
namespace {

constexpr size_t kLists = 14;

size_t page_entries(const Buckets& buckets, Bucket bucket, int page_size) {
  return size_t{1} * bucket.sequences * ceil_div(buckets.longest_history(), page_size);
}

// Writes the rows of a pass, one after another.
class RowWriter {
 public:
  RowWriter(const PassLists& lists, const model::Model& model, int page_size)
      : lists_(lists), config_(model.config()), layout_(model.layout()), page_size_(page_size) {}

  int rows() const { return row_; }

  void write(const Admitted& sequence, int first_key) {
    const std::vector<Token>& tokens = sequence.query->history.tokens;
    const int64_t latest = tokens.empty() ? 0 : tokens.back().time;
    const auto since = [&](int64_t time) { return ops::seconds_since(latest, time); };
    const int history =
        sequence.tokens() + (config_.candidate_is_event() ? layout_.tokens_per_event : 0);

    for (int index = sequence.first_token; index < sequence.tokens(); ++index, ++row_) {
      const Token& token = tokens[index];
      lists_.items.host[row_] = item_for(token.key, table_of(index));
      lists_.positions.host[row_] = layout_.position_of(index, history);
      if (index >= sequence.reused) {
        lists_.slots.host[row_] =
            sequence.pages[index / page_size_] * page_size_ + index % page_size_;
      }
      if (!lists_.ages.host.empty()) lists_.ages.host[row_] = ops::age_bucket(-since(token.time));
      if (!lists_.query_times.host.empty()) lists_.query_times.host[row_] = since(token.query_time);
    }
    for (int index = 0; index < sequence.targets; ++index, ++row_) {
      lists_.items.host[row_] = item_for(sequence.query->candidates[index], item_table());
      lists_.positions.host[row_] = layout_.position_of(sequence.tokens(), history);
    }
    if (lists_.key_times.host.empty()) return;
    std::ranges::transform(tokens, lists_.key_times.host.begin() + first_key, since, &Token::time);
  }

 private:
  int item_table() const { return static_cast<int>(lists_.key_counts.host.size()) - 1; }

  int table_of(int token) const {
    if (token < layout_.contexts) return config_.features->contexts[token];
    return item_table() - (token - layout_.contexts) % layout_.tokens_per_event;
  }

  int32_t item_for(int64_t key, int table) const {
    if (lists_.table == nullptr) return static_cast<int32_t>(key);
    const int32_t slot = lists_.table->first_slot(table) + lists_.key_counts.host[table]++;
    lists_.keys.host[slot] = key;
    return slot;
  }

  const PassLists& lists_;
  const model::ModelConfig& config_;
  ops::SequenceLayout layout_;
  int page_size_;
  int row_ = 0;
};

}  // namespace

size_t PassLists::bytes(const Buckets& buckets, int page_size, const model::BatchTable* table) {
  const Bucket bucket = buckets.largest();
  const size_t integers = size_t{5} * (bucket.sequences + 1 + bucket.rows) +
                          page_entries(buckets, bucket, page_size) +
                          (buckets.gathers() ? buckets.key_rows(bucket) : 0);
  const size_t slots = table != nullptr ? table->key_slots() : 0;  // no fewer than the tables
  return (integers + slots) * sizeof(int32_t) + slots * sizeof(int64_t) +
         kLists * Staging::kAlignment;
}

PassLists::PassLists(Staging& staging, const model::Model& model, const Buckets& buckets,
                     Bucket bucket, int page_size, const model::BatchTable* table)
    : table(table) {
  const model::ModelConfig& config = model.config();
  const bool timed = config.time_bias != model::TimeBias::kNone;
  const auto take = [&](size_t count, bool wanted = true) {
    return staging.take<int32_t>(wanted ? count : 0);
  };
  staging.restart();
  for (auto* list : {&query_offsets, &key_offsets, &page_offsets})
    *list = take(bucket.sequences + 1);
  contexts =
      take(bucket.sequences, config.context_tokens() > 0 && config.features->contexts_see_history);
  targets = take(bucket.sequences, config.ranking.has_value());
  page_ids = take(page_entries(buckets, bucket, page_size));
  for (auto* list : {&items, &positions, &slots}) *list = take(bucket.rows);
  ages = take(bucket.rows, model.layout().counts_back);
  query_times = take(bucket.rows, timed);
  key_times = take(buckets.key_rows(bucket), timed);
  key_counts = take(model.table_count());
  keys = staging.take<int64_t>(table != nullptr ? table->key_slots() : 0);
}

void PassLists::fill(const model::Model& model, std::span<const Admitted> pass,
                     int page_size) const {
  for (const auto* list : {&contexts, &targets, &positions, &ages, &query_times, &key_counts}) {
    std::ranges::fill(list->host, 0);
  }
  std::ranges::fill(items.host, ops::kNoItem);
  std::ranges::fill(slots.host, layer::kNoSlot);

  RowWriter writer(*this, model, page_size);
  int key_count = 0;
  int page_count = 0;
  for (size_t index = 0; index < query_offsets.host.size(); ++index) {
    query_offsets.host[index] = writer.rows();
    key_offsets.host[index] = key_count;
    page_offsets.host[index] = page_count;
    if (index >= pass.size()) continue;  // the sequences that fill the bucket are empty

    const Admitted& sequence = pass[index];
    const int pages = ceil_div(sequence.tokens(), page_size);
    writer.write(sequence, key_count);
    std::copy_n(sequence.pages.begin(), pages, page_ids.host.begin() + page_count);
    if (!contexts.host.empty()) contexts.host[index] = model.config().context_tokens();
    if (!targets.host.empty()) targets.host[index] = sequence.targets;
    key_count += sequence.tokens() + sequence.targets;
    page_count += pages;
  }
}

}  // namespace hastu::serve
