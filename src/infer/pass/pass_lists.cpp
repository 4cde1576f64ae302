#include "infer/pass/pass_lists.h"

#include <algorithm>
#include <numeric>

#include "layer/pages.h"
#include "ops/token_writer.h"

namespace hastu::infer {
namespace {

size_t page_entries(const Buckets& buckets, Bucket bucket, int page_size) {
  return size_t{1} * bucket.sequences * ceil_div(buckets.longest_history(), page_size);
}

// Each token that is new goes to its place in the query's pages.
void write_slots(const Admitted& sequence, const ops::SequenceLayout& layout, int page_size,
                 std::span<int32_t> slots) {
  const ops::PlacedWindow& window = sequence.window;
  const int first_row = window.before.rows - layout.cached_tokens(window.cached);
  const int end = layout.history_tokens(window.length);
  for (int token = layout.cached_tokens(sequence.reused); token < end;) {
    const int count = std::min(page_size - token % page_size, end - token);
    const auto in_page = slots.subspan(first_row + token, count);
    std::iota(in_page.begin(), in_page.end(),
              sequence.pages[token / page_size] * page_size + token % page_size);
    token += count;
  }
}

}  // namespace

size_t PassLists::bytes(const model::ModelConfig& config, const Buckets& buckets, int page_size,
                        const model::Embedder& embedder) {
  constexpr size_t kListsOfEachLength = 7;  // of the sequences' length, and of the rows'
  constexpr size_t kAllLists = 2 * kListsOfEachLength + 5;
  const bool timed = config.time_bias != model::TimeBias::kNone;
  const Bucket bucket = buckets.largest();
  const size_t integers = kListsOfEachLength * (bucket.sequences + 1 + bucket.rows) +
                          page_entries(buckets, bucket, page_size) +
                          (timed ? buckets.key_rows(bucket) : 0) + embedder.table().span_count();
  const size_t terms = size_t{1} * bucket.rows * embedder.host_layout().sequence.terms;
  return integers * sizeof(int32_t) + terms * sizeof(ops::Term) +
         embedder.table().key_count() * sizeof(int64_t) + kAllLists * Staging::kAlignment;
}

PassLists::PassLists(Staging& staging, const model::ModelConfig& config, const Buckets& buckets,
                     Bucket bucket, int page_size, const model::Embedder& embedder)
    : host{.sequences = bucket.sequences,
           .rows = bucket.rows,
           .predictions = config.ranking ? bucket.rows : bucket.sequences},
      device(host) {
  const auto take = [&]<class T>(T*& on_host, T*& on_device, size_t count) {
    const Staged<T> list = staging.take<T>(count);
    on_host = list.host.data();
    on_device = list.device;
  };
  const auto add = [&](auto list, size_t count, bool wanted = true) {
    if (wanted) take(host.*list, device.*list, count);
  };
  const bool timed = config.time_bias != model::TimeBias::kNone;
  const bool reads_next = config.time_bias == model::TimeBias::kNextEvent;
  staging.restart();
  add(&ops::Batch::offsets, bucket.sequences + 1);
  add(&ops::Batch::contexts, bucket.sequences, config.contexts_read_history());
  add(&ops::Batch::candidates, bucket.sequences, config.ranking.has_value());
  add(&ops::Batch::terms, size_t{1} * bucket.rows * embedder.host_layout().sequence.terms);
  add(&ops::Batch::positions, bucket.rows);
  add(&ops::Batch::times, bucket.rows, timed);
  add(&ops::Batch::target_times, bucket.rows, reads_next);
  add(&ops::Batch::ages, bucket.rows, config.time_encoding);
  add(&ops::Batch::predicting_rows, host.predictions);
  add(&ops::Batch::late_offsets, bucket.sequences + 1, config.long_history.late_layers > 0);
  add(&ops::Batch::query_offsets, bucket.sequences + 1);
  key_offsets = staging.take<int32_t>(bucket.sequences + 1);
  page_offsets = staging.take<int32_t>(bucket.sequences + 1);
  page_ids = staging.take<int32_t>(page_entries(buckets, bucket, page_size));
  slots = staging.take<int32_t>(bucket.rows);
  key_times = staging.take<int32_t>(timed ? buckets.key_rows(bucket) : 0);
  take(host.table_keys.counts, device.table_keys.counts, embedder.table().span_count());
  take(host.table_keys.keys, device.table_keys.keys, embedder.table().key_count());
}

void PassLists::fill(std::span<const Admitted> pass, const ops::BatchLayout& layout,
                     const FeatureKeys& keys, int page_size) const {
  std::vector<ops::FeatureColumn> features(keys.size());
  std::ranges::fill(slots.host, layer::kNoSlot);
  int key_count = 0;
  int page_count = 0;
  for (int index = 0; index <= host.sequences; ++index) {
    key_offsets.host[index] = key_count;
    page_offsets.host[index] = page_count;
    if (index >= std::ssize(pass)) continue;  // the sequences that fill the bucket are empty

    const Admitted& sequence = pass[index];
    const IndexedHistory& history = sequence.query->sequence.history;
    for (size_t feature = 0; feature < features.size(); ++feature) {
      features[feature] = {history.values[feature].data(),
                           keys[feature].empty() ? nullptr : &keys[feature][1]};
    }
    const ops::Columns columns{.features = features.data(),
                               .times = history.times.empty() ? nullptr : history.times.data(),
                               .candidates = sequence.query->candidates.data()};
    const ops::TokenWriter writer(layout, columns, sequence.window, index, RandomKey(), host);
    writer.write({});
    if (!key_times.host.empty()) writer.write_key_times(&key_times.host[key_count]);
    write_slots(sequence, layout.sequence, page_size, slots.host);

    const int tokens = layout.sequence.history_tokens(sequence.window.length);
    const int pages = ceil_div(tokens, page_size);
    std::copy_n(sequence.pages.begin(), pages, page_ids.host.begin() + page_count);
    key_count += tokens + sequence.window.candidates;
    page_count += pages;
  }
  ops::write_remainder(layout, static_cast<int>(pass.size()),
                       layout.sequence.totals_after(pass.back().window), host, {});
}

}  // namespace hastu::infer
