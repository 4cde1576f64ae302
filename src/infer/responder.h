// The one path from a history to scores, for the command, the libraries and the server:
//
//   request --translator--> query --signals, predictor--> scores --translator--> answer
//
// It runs on the caller's thread. A server puts a queue in front of it, and calls the parts.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "infer/pass/predictor.h"
#include "infer/translator.h"

namespace hastu::infer {

struct Trained {
  std::unique_ptr<model::Model> model;
  model::Vocabulary vocabulary;
  data::Interactions log;  // of the users who may be asked about. Its values index `vocabulary`
  std::string origin;      // "the model from the end of epoch 3"
  signals::Signals signals;
};

class Responder {
 public:
  // Without `memory` it takes enough for one pass. It does not touch `memory` before the first
  // query. Throws InputError for weights that are not numbers.
  Responder(Trained trained, Limits limits, std::shared_ptr<const PageMemory> memory = nullptr);

  // To Action::kRecommend or kRank, with any number of requests and of candidates. Throws a
  // Refusal if any request is wrong.
  std::vector<Answer> answer(Action action, std::span<const Request> requests);

  // Of the translator's queries, which it completes with what the counted signals say.
  std::vector<Scores> score(std::span<Query> queries);

  const Trained& trained() const { return trained_; }
  const std::shared_ptr<const PageMemory>& memory() const { return memory_; }
  Translator& translator() { return translator_; }
  Predictor& predictor() { return predictor_; }

 private:
  void read_signals(std::span<Query> queries);
  Scores score_in_parts(Query query);

  Trained trained_;
  std::shared_ptr<const PageMemory> memory_;
  Translator translator_;
  Predictor predictor_;
  std::vector<signals::Relater> relaters_;  // a thread's each
};

}  // namespace hastu::infer
