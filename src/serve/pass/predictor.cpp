#include "serve/pass/predictor.h"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace hastu::serve {
namespace {

// Below this a pass takes a few milliseconds. Other threads would then cost more than they bring,
// since they compete with the connections' for the cores.
constexpr double kMultipliesWorthThreads = 5e7;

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

double multiplies_of(const model::ModelConfig& config, std::span<const Admitted> pass) {
  double sum = 0;
  for (const Admitted& sequence : pass) {
    sum += 1.0 * config.layers * config.heads * config.head_dim * sequence.rows() *
           (5.0 * config.width + sequence.tokens());
    if (sequence.query->top > 0) sum += 1.0 * config.items * config.width;
  }
  return sum;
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

Predictor::Predictor(const model::Model& model, const data::Interactions& log,
                     std::shared_ptr<const PageMemory> memory, int page_size, int max_batch)
    : model_(model),
      arena_(model.device()),
      buckets_(model, max_batch),
      pages_(pages_for(std::move(memory), model, buckets_, page_size)),
      cache_(page_size, pages_.device_pages(), pages_.host_pages(),
             [this](Move move, PageIds from, PageIds to) { pages_.move(move, from, to); }),
      head_(model.config().ranking ? ranking_head(arena_, model, buckets_)
                                   : retrieval_head(arena_, model, buckets_, log.item_ids)),
      // One more action stands for all that are unknown.
      encoder_(arena_, model, buckets_, pages_, log.actions ? log.actions->ids.size() + 1 : 0,
               head_->staging_bytes()) {}

std::vector<Scores> Predictor::run(std::span<const Query> queries) {
  std::vector<Scores> results;
  results.reserve(queries.size());
  try {
    while (results.size() < queries.size()) {
      std::vector<Admitted> pass = admit(queries.subspan(results.size()));
      run_pass(pass, results);
      cache_.release();
    }
  } catch (...) {
    cache_.clear();  // its entries claim tokens that were never computed
    throw;
  }
  return results;
}

std::vector<Admitted> Predictor::admit(std::span<const Query> queries) {
  const model::ModelConfig& config = model_.config();
  queries = queries.first(std::min<size_t>(queries.size(), buckets_.largest().sequences));
  std::vector<Admitted> pass;
  int rows_left = buckets_.largest().rows;
  int keys_left = buckets_.most_keys();
  for (const Query& query : queries.first(head_->fitting(queries))) {
    const auto tokens = static_cast<int>(query.history.tokens.size());
    const int targets = config.ranking ? static_cast<int>(query.candidates.size()) : 0;
    // Retrieval predicts from the last event's rows, so those are computed even if they are cached.
    const int predicting = config.ranking ? 0 : config.tokens_per_event();
    if (tokens < predicting || tokens > buckets_.longest_history() || targets + predicting == 0 ||
        tokens + targets > keys_left || targets + predicting > rows_left) {
      break;
    }
    const std::optional<int> reused = cache_.claim(query.history, rows_left - targets);
    if (!reused) break;
    pass.push_back({&query, *reused, std::min(*reused, tokens - predicting), targets});
    rows_left -= pass.back().rows();
    keys_left -= tokens + targets;
  }
  if (pass.empty()) {
    throw InputError(fmt::format(
        "the model cannot take a history of {} tokens with {} candidates and {} exclusions",
        queries[0].history.tokens.size(), queries[0].candidates.size(),
        queries[0].excluded.size()));
  }
  return pass;
}

void Predictor::run_pass(std::span<Admitted> pass, std::vector<Scores>& results) {
  const ThreadCount threads(multiplies_of(model_.config(), pass) < kMultipliesWorthThreads);
  const std::vector<PageIds> pages = cache_.place();
  int rows = 0;
  for (size_t index = 0; index < pass.size(); ++index) {
    pass[index].pages = pages[index];
    rows += pass[index].rows();
  }

  const Bucket bucket = buckets_.fit(static_cast<int>(pass.size()), rows);
  Staging& staging = encoder_.stage(bucket, pass);
  head_->stage(staging, pass);
  staging.upload();
  head_->score(encoder_.forward(bucket), pass, results);
}

}  // namespace hastu::serve
