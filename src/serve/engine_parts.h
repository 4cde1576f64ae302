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

// Queries on their way through the worker. They are translated in turn, and so see just the changes
// that came before them, but are scored together.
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
  std::vector<size_t> askers_;  // the job of each query
};

struct Engine::Loaded {
  std::unique_ptr<LiveModel> model;
  state::Position end;          // of the state, as the model has it
  std::vector<int64_t> learnt;  // the posts that its run has
};

}  // namespace hastu::serve
