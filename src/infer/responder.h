// The one path from a history to scores, for the command, the libraries and the server:
//
//   request --translator--> query --predictor--> scores --translator--> answer
//
// It runs on the caller's thread. A server puts a queue in front of it, and calls the two parts.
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
};

class Responder {
 public:
  // Without `memory` it takes enough for one pass. It does not touch `memory` before the first
  // query. Throws InputError for weights that are not numbers.
  Responder(Trained trained, Limits limits, std::shared_ptr<const PageMemory> memory = nullptr);

  // To Action::kRecommend or kRank, with any number of requests and of candidates. Throws a
  // Refusal if any request is wrong.
  std::vector<Answer> answer(Action action, std::span<const Request> requests);

  const Trained& trained() const { return trained_; }
  const std::shared_ptr<const PageMemory>& memory() const { return memory_; }
  Translator& translator() { return translator_; }
  Predictor& predictor() { return predictor_; }

 private:
  Scores score_in_parts(Query query);

  Trained trained_;
  std::shared_ptr<const PageMemory> memory_;
  Translator translator_;
  Predictor predictor_;
};

}  // namespace hastu::infer
