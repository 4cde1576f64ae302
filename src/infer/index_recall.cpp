#include "infer/index_recall.h"

#include <algorithm>
#include <string>
#include <vector>

namespace hastu::infer {
namespace {

constexpr int64_t kRequestsOfRecall = 200;

std::vector<Request> spread_requests(const Trained& trained) {
  const data::IdMap& users = trained.log.user_ids;
  const data::IdMap& items = trained.vocabulary.items();
  std::vector<Request> requests;
  const int64_t some_users = std::min<int64_t>(kRequestsOfRecall, users.size());
  for (int64_t index = 0; index < some_users; ++index) {
    const auto user = static_cast<int32_t>(index * users.size() / some_users);
    if (trained.log.length(user) > 0) requests.emplace_back().user = std::string(users[user]);
  }
  const int64_t some_items =
      requests.empty() ? std::min<int64_t>(kRequestsOfRecall, items.size()) : 0;
  for (int64_t index = 0; index < some_items; ++index) {
    requests.emplace_back().history.items = {
        std::string(items[static_cast<int32_t>(index * items.size() / some_items)])};
  }
  for (Request& request : requests) request.top = kTopOfRecall;
  return requests;
}

}  // namespace

std::optional<double> index_recall(Responder& responder) {
  ItemIndex* const index = responder.predictor().index();
  if (index == nullptr || index->graph() == nullptr) return std::nullopt;
  const std::vector<Request> requests = spread_requests(responder.trained());
  const std::vector<Answer> found = responder.answer(Action::kRecommend, requests);
  ops::GraphSearch& graph = *responder.predictor().index()->graph();
  const int breadth = graph.breadth();
  graph.set_breadth(ops::GraphSearch::kExhaustive);
  const std::vector<Answer> exact = responder.answer(Action::kRecommend, requests);
  graph.set_breadth(breadth);

  double hits = 0, all = 0;
  for (size_t request = 0; request < requests.size(); ++request) {
    for (const std::string& item : exact[request].items) {
      hits += static_cast<double>(std::ranges::count(found[request].items, item));
      all += 1;
    }
  }
  return all > 0 ? hits / all : 1;
}

}  // namespace hastu::infer
