#include "infer/responder.h"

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

}  // namespace

Responder::Responder(Trained trained, Limits limits, std::shared_ptr<const PageMemory> memory)
    : trained_(with_finite_weights(std::move(trained))),
      memory_(memory ? std::move(memory) : memory_for_a_pass(*trained_.model, limits)),
      translator_(trained_.model->config(), trained_.vocabulary, trained_.log, limits.top),
      predictor_(*trained_.model, trained_.vocabulary, memory_, limits) {}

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
    scores = predictor_.run(queries);
  } else {
    for (Query& query : queries) scores.push_back(score_in_parts(std::move(query)));
  }
  for (size_t index = 0; index < requests.size(); ++index) {
    translator_.complete(action, requests[index], std::move(scores[index]), answers[index]);
  }
  return answers;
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
