// Small synthetic models to serve, and what evaluation, with no cache, makes of a history.
#pragma once

#include <gtest/gtest.h>

#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "serve/engine.h"
#include "serve/source.h"
#include "support/fixtures.h"

namespace hastu::test {

// Between them these have every way of making tokens, of reading the cache, and of making it stale.
std::vector<std::string> serving_recipes();
model::ModelConfig serving_recipe(const std::string& name);

struct CacheSize {
  int pages = 64;
  int host_pages = 0;
  int page_size = 32;
  int recent_users = 0;
};

class Rig {
 public:
  // Its log has the users "user0" to "user5", and the items "item0" and so on. `scale` multiplies
  // the weights.
  Rig(const Device& device, const model::ModelConfig& config, float scale = 1);
  ~Rig();

  const model::ModelConfig& config() const { return config_; }
  serve::Source source() const;                      // the rig must outlive it
  EngineOptions options(CacheSize size = {}) const;  // with a new state, and no reloads

  // Random events, with what the model reads of them. More events only add to the end.
  History history(uint64_t seed, int events) const;
  History logged(int32_t user) const;
  int tokens(int events) const;  // that the model reads of so many

  // For a ranking model, of candidates(); otherwise for the whole catalogue, seen items included.
  serve::Action action() const;
  Request request(const History& history) const;
  Request request(const std::string& user) const;
  Answer expected(const History& history) const;

  double tolerance() const { return model_.device().is_cuda() ? 0.03 : 1e-4; }
  // Item by item, so that near ties may change places.
  ::testing::AssertionResult agree(const Answer& answer, const Answer& expected) const;

 private:
  class Uncached;

  data::Interactions log_;
  model::ModelConfig config_;
  model::Vocabulary vocabulary_;
  model::Model model_;
  model::Arrays weights_;
  model::Snapshots tables_;
  ScratchFolder states_;
  mutable int states_made_ = 0;
  mutable std::unique_ptr<Uncached> uncached_;  // made at the first need
};

// Events [begin, end) of a history, with its contexts.
History part_of(const History& history, size_t begin, size_t end);

// Holds up an engine's worker for as long as it lives.
class Gate {
 public:
  explicit Gate(serve::Engine& engine);

 private:
  std::promise<void> opened_;  // by being broken
};

// Queues all the requests behind a Gate, so that they make one batch if they can.
using Asking = std::pair<serve::Action, Request>;
std::vector<serve::Outcome> together(serve::Engine& engine, const std::vector<Asking>& requests);

}  // namespace hastu::test
