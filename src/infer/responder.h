// The one path from a history to scores, for the command, the libraries and the server:
//
//   request --translator--> query --filters, predictor--> scores --translator--> answer
//
// It runs on the caller's thread. A server puts a queue in front of it, and calls the parts.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "infer/items/item_change.h"
#include "infer/items/popular.h"
#include "infer/pass/predictor.h"
#include "infer/trained.h"
#include "infer/translator.h"

namespace hastu::infer {

class Responder {
 public:
  // Without `memory` it takes enough for one pass. It does not touch `memory` before the first
  // query. Throws InputError for weights that are not numbers.
  Responder(Trained trained, Limits limits, std::shared_ptr<const PageMemory> memory = nullptr);

  // To Action::kRecommend, kRank or kSimilar, with any number of requests and of candidates. Throws
  // a Refusal if any request is wrong.
  std::vector<Answer> answer(Action action, std::span<const Request> requests);

  // Of the translator's queries, which it completes with what their filters allow.
  std::vector<Scores> score(std::span<Query> queries);

  // Unit vectors, as [count, width]: those that `requests` would be answered with, and items'.
  std::vector<float> user_vectors(std::span<const Request> requests);
  std::vector<float> item_vectors(int32_t first, int32_t count);

  // Throws a Refusal for a cell that the table of items cannot take, and changes nothing.
  void check_items(std::span<const ItemChange> changes) const;
  // They hold for every later score(). A cell that does not fit is taken as empty.
  void change_items(std::span<const ItemChange> changes);

  // Moves the trends, if the model has any, by `events` that have just joined the user's `changes`.
  // Their items become known.
  void follow(const std::string& user, const UserChanges* changes, const History& events);

  void capture_graphs();
  void make_room();  // for the items that have come, which score() would otherwise do

  const Trained& trained() const { return trained_; }
  const std::shared_ptr<const PageMemory>& memory() const { return memory_; }
  Translator& translator() { return translator_; }
  Catalogue& catalogue() { return catalogue_; }
  Predictor& predictor() { return *predictor_; }  // replaced when the catalogue outgrows it

 private:
  void embed(std::span<const int32_t> items, const data::AttributeTable& older,
             const data::AttributeTable& rows, int32_t known);
  std::vector<Scores> search(std::span<Query> queries);
  Scores fill_capped(Query query, int top, Scores found);
  const PopularItems& popular();
  Scores score_in_parts(Query query);

  Trained trained_;
  const model::ModelConfig config_;  // as it was before the model grew
  Limits limits_;
  std::shared_ptr<const PageMemory> memory_;
  Catalogue catalogue_;
  FilterCache filters_;
  Translator translator_;
  std::unique_ptr<Predictor> predictor_;
  bool has_graphs_ = false;
  std::optional<PopularItems> popular_;
};

}  // namespace hastu::infer
