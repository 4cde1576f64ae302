// What the files of the engine share.
#pragma once

#include <exception>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "serve/engine.h"
#include "serve/live_model.h"

namespace hastu::serve {

template <class Work>
std::exception_ptr error_of(Work work) {
  try {
    work();
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

std::exception_ptr refusal_for(Admission admission);  // which is not kAdmitted

// Queries on their way through the worker, which finish() translates, scores and answers together.
// Each sees every change that was applied before it arrived, and may see later posts too.
class Engine::Batch {
 public:
  explicit Batch(Engine& engine) : engine_(engine) {}

  void add(Job& job);  // which must last until finish()
  void finish();

 private:
  void translate();
  void complete(std::span<infer::Scores> scores);

  Engine& engine_;
  std::vector<std::pair<Job*, Outcome>> jobs_;
  std::vector<infer::Query> queries_;
  std::vector<size_t> job_of_query_;  // indices into jobs_
};

struct Engine::Loaded {
  std::unique_ptr<LiveModel> model;
  state::Position end;          // of the state, as the model has it
  std::vector<int64_t> learnt;  // the posts that its run has
};

}  // namespace hastu::serve
