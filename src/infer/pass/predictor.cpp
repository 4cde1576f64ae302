#include "infer/pass/predictor.h"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "infer/cache/recent_users.h"

namespace hastu::infer {
namespace {

// Below this a pass takes a few milliseconds. Other threads would then cost more than they bring,
// since they compete with the connections' for the cores.
constexpr double kMultipliesWorthThreads = 5e7;
constexpr double kMultipliesOfAQuery = 2e6;  // that take as long as its counted signals

class ThreadCount {
 public:
  explicit ThreadCount(bool only_one) {
    if (only_one) omp_set_num_threads(1);
  }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { omp_set_num_threads(usual_); }

 private:
  int usual_ = omp_get_max_threads();
};

double multiplies_of(const model::ModelConfig& config, const ops::SequenceLayout& layout,
                     std::span<const Admitted> pass) {
  double sum = 0;
  for (const Admitted& sequence : pass) {
    const ops::PlacedWindow& window = sequence.window;
    const int rows = layout.totals_after(window).rows - window.before.rows;
    sum += 1.0 * config.layers * config.heads * config.head_dim * rows *
           (5.0 * config.width + layout.history_tokens(window.length));
  }
  return sum;
}

std::unique_ptr<Head> head_for(Arena& arena, const model::Model& model,
                               const signals::Signals& signals, const data::IdMap& items,
                               const Buckets& buckets, Limits limits) {
  if (!model.config().ranking) return make_retrieval_head(arena, model, signals, items, limits);
  if (limits.breadth) {
    throw InputError("{} would have no effect: a ranking model does not search",
                     option("index", "hnsw"));
  }
  return make_ranking_head(arena, model, signals, buckets);
}

Pages pages_for(std::shared_ptr<const PageMemory> memory, const model::Model& model,
                const Buckets& buckets, int page_size) {
  const size_t bytes = memory->on_device().bytes();
  Pages pages(std::move(memory), model, page_size);
  const int needed = ceil_div(buckets.longest_history(), page_size);
  if (pages.device_pages() < needed) {
    throw InputError(fmt::format(
        "a cache of {} cannot hold this model's longest history, of {} tokens, which takes {}",
        byte_size(static_cast<double>(bytes)), buckets.longest_history(),
        byte_size(static_cast<double>(needed * page_bytes(model, page_size)))));
  }
  return pages;
}

}  // namespace

Predictor::Predictor(const model::Model& model, const signals::Signals& signals,
                     const model::Vocabulary& vocabulary, std::shared_ptr<const PageMemory> memory,
                     Limits limits)
    : model_(model),
      layout_(model.config().layout()),
      arena_(model.device()),
      buckets_(model, limits.batch),
      pages_(pages_for(std::move(memory), model, buckets_, limits.page_size)),
      cache_(
          layout_, limits.page_size, pages_.device_pages(), pages_.host_pages(),
          [this](Move move, PageIds from, PageIds to) { pages_.move(move, from, to); },
          [this](int pages) { return pages_.may_use(pages); }),
      head_(head_for(arena_, model, signals, vocabulary.items(), buckets_, limits)),
      encoder_(arena_, model, vocabulary, buckets_, pages_) {}

std::vector<Scores> Predictor::run(std::span<const Query> queries) {
  std::vector<Scores> results;
  results.reserve(queries.size());
  try {
    while (results.size() < queries.size()) {
      auto round = queries.subspan(results.size());
      round = round.first(std::min<size_t>(round.size(), buckets_.largest().sequences));
      std::ranges::move(run_round(round.first(head_->fitting(round))), std::back_inserter(results));
    }
  } catch (...) {
    forget_all();  // the cache's entries claim tokens that were never computed
    throw;
  }
  return results;
}

void Predictor::forget(const std::string& owner) {
  cache_.erase(owner);
  if (RecentUsers* recent = head_->recent_users()) recent->erase(owner);
}

void Predictor::forget_all() {
  cache_.clear();
  if (RecentUsers* recent = head_->recent_users()) recent->clear();
}

Totals Predictor::take_totals() {
  Totals totals = cache_.take_totals();
  totals.recalled = std::exchange(recalled_, 0);
  return totals;
}

std::vector<Scores> Predictor::run_round(std::span<const Query> queries) {
  const std::vector<const Query*> unknown = head_->begin(queries);
  if (!queries[0].similar_to) recalled_ += std::ssize(queries) - std::ssize(unknown);
  for (size_t encoded = 0; encoded < unknown.size();) {
    if (encoded > 0) model_.device().synchronize();  // it may still be reading the staged lists
    std::vector<Admitted> pass = admit(std::span(unknown).subspan(encoded));
    run_pass(pass);
    cache_.release();
    encoded += pass.size();
  }
  const model::ModelConfig& config = model_.config();
  const double of_search = config.ranking ? 0 : 1.0 * config.schema.item().values * config.width;
  const ThreadCount threads(!model_.device().is_cuda() &&
                            (kMultipliesOfAQuery + of_search) *
                                    static_cast<double>(queries.size()) <
                                kMultipliesWorthThreads);
  return head_->finish();
}

std::vector<Admitted> Predictor::admit(std::span<const Query* const> queries) {
  // Retrieval predicts from the last event's rows, so those are computed even if they are cached.
  const int predicting = layout_.predicts_labels ? 0 : 1;
  // So are all that late layers read, since those have no cache.
  const bool has_late_layers = model_.config().long_history.late_layers > 0;
  std::vector<Admitted> pass;
  ops::Totals totals;
  int keys_left = buckets_.most_keys();
  for (const Query* const next : queries) {
    const Query& query = *next;
    const int length = query.sequence.history.length();
    ops::PlacedWindow window{
        .length = length,
        .unscored = length - predicting,
        .candidates = layout_.predicts_labels ? static_cast<int>(query.candidates.size()) : 0,
        .before = totals};
    window.cached = length - (has_late_layers ? layout_.late_events_of(window) : predicting);
    const int keys = layout_.history_tokens(length) + window.candidates;
    if (length < predicting || length > model_.config().max_history ||
        window.candidates + predicting == 0 || keys > keys_left ||
        layout_.totals_after(window).rows > buckets_.largest().rows) {
      break;
    }
    const int rows_left = buckets_.largest().rows - totals.rows - window.candidates;
    const std::optional<int> reused = cache_.claim(query.sequence, rows_left);
    if (!reused) break;
    window.cached = std::min(window.cached, *reused);
    pass.push_back({&query, window, *reused});
    totals = layout_.totals_after(window);
    keys_left -= keys;
  }
  if (pass.empty()) {
    throw InputError(
        "the model cannot take a history of {} events with {} candidates and {} exclusions",
        queries[0]->sequence.history.length(), queries[0]->candidates.size(),
        queries[0]->excluded.size());
  }
  return pass;
}

void Predictor::run_pass(std::span<Admitted> pass) {
  const ThreadCount threads(multiplies_of(model_.config(), layout_, pass) <
                            kMultipliesWorthThreads);
  const std::vector<PageIds> pages = cache_.place();
  for (size_t index = 0; index < pass.size(); ++index) pass[index].pages = pages[index];
  const ops::Totals totals = layout_.totals_after(pass.back().window);
  const Bucket bucket = buckets_.fit(static_cast<int>(pass.size()), totals.rows);
  const PassLists lists = encoder_.stage(bucket, pass);
  head_->take(encoder_.forward(bucket, lists, totals), lists.device.predicting_rows, pass);
}

}  // namespace hastu::infer
