#include "infer/responder.h"

#include <omp.h>

#include <algorithm>

namespace hastu::infer {
namespace {

constexpr size_t kMostPassCacheBytes = 256 << 20;

Trained with_finite_weights(Trained trained) {
  if (!trained.model->parameters().all_finite(trained.model->parameters().flat().master)) {
    throw InputError("the model has weights that are not finite numbers");
  }
  return trained;
}

std::shared_ptr<const PageMemory> memory_for_a_pass(const model::Model& model, Limits limits) {
  const size_t longest = history_bytes(model, limits.page_size, model.config().max_history);
  const size_t bytes = std::max(longest, std::min(longest * limits.batch, kMostPassCacheBytes));
  return std::make_shared<const PageMemory>(model.device(), bytes, 0);
}

// The related items are scored as candidates, and so the search has to leave them out.
void set_related_apart(Query& query) {
  std::vector<int32_t>& excluded = query.excluded;
  std::ranges::sort(excluded);
  excluded.erase(std::unique(excluded.begin(), excluded.end()), excluded.end());
  query.candidates.reserve(query.relations.related.size());
  auto next = excluded.begin();
  for (const signals::Related& related : query.relations.related) {
    while (next != excluded.end() && *next < related.item) ++next;
    if (next == excluded.end() || *next != related.item) query.candidates.push_back(related.item);
  }
  excluded.insert(excluded.end(), query.candidates.begin(), query.candidates.end());
}

}  // namespace

Responder::Responder(Trained trained, Limits limits, std::shared_ptr<const PageMemory> memory)
    : trained_(with_finite_weights(std::move(trained))),
      memory_(memory ? std::move(memory) : memory_for_a_pass(*trained_.model, limits)),
      translator_(trained_.model->config(), trained_.vocabulary, trained_.log,
                  !trained_.signals.empty(), limits.top),
      predictor_(*trained_.model, trained_.signals, trained_.vocabulary, memory_, limits) {}

std::vector<Answer> Responder::answer(Action action, std::span<const Request> requests) {
  std::vector<Answer> answers(requests.size());
  std::vector<Query> queries;
  queries.reserve(requests.size());
  for (size_t index = 0; index < requests.size(); ++index) {
    check_request(action, requests[index]);
    queries.push_back(translator_.query_for(action, requests[index], nullptr, answers[index]));
  }
  const auto fits = [](const Query& query) { return query.candidates.size() <= kMostCandidates; };
  std::vector<Scores> scores;
  if (std::ranges::all_of(queries, fits)) {
    scores = score(queries);
  } else {
    read_signals(queries);
    for (Query& query : queries) scores.push_back(score_in_parts(std::move(query)));
  }
  for (size_t index = 0; index < requests.size(); ++index) {
    translator_.complete(action, requests[index], std::move(scores[index]), answers[index]);
  }
  return answers;
}

std::vector<Scores> Responder::score(std::span<Query> queries) {
  read_signals(queries);
  return predictor_.run(queries);
}

void Responder::read_signals(std::span<Query> queries) {
  if (trained_.signals.empty()) return;
  const model::ModelConfig& config = trained_.model->config();
  relaters_.resize(omp_get_max_threads());
#pragma omp parallel for schedule(dynamic) if (queries.size() >= kLeastQueriesForThreads)
  for (Query& query : queries) {
    if (query.similar_to || query.wants_vector) continue;
    const IndexedHistory::View latest = query.latest.view();
    if (config.ranking) {
      const bool has_actions = config.schema.has(model::Scope::kEvent);
      query.rates = signals::rates_of(trained_.signals.of_labels->counts, latest.items(),
                                      has_actions ? latest.values[1] : std::span<const int32_t>());
    } else {
      query.relations = relaters_[omp_get_thread_num()](
          trained_.signals.of_items->counts,
          {latest.items(), latest.times.first(config.baskets ? latest.times.size() : 0)});
      if (query.top > 0) set_related_apart(query);
    }
  }
}

// The parts after the first find the history in the cache.
Scores Responder::score_in_parts(Query query) {
  const std::vector<int32_t> candidates = std::move(query.candidates);
  Scores all;
  for (std::span<const int32_t> left = candidates; !left.empty();) {
    const auto part = left.first(std::min<size_t>(left.size(), kMostCandidates));
    left = left.subspan(part.size());
    query.candidates = {part.begin(), part.end()};
    const std::vector<float> values = predictor_.run({&query, 1})[0].values;
    all.values.insert(all.values.end(), values.begin(), values.end());
  }
  return all;
}

}  // namespace hastu::infer
