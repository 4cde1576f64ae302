// For the tests that run under mpirun. Their suites' names start with OnRanks.
#pragma once

#include <memory>
#include <string>

#include "parallel/mesh.h"
#include "support/fixtures.h"
#include "train/step/learner.h"

namespace hastu::test {

class OnRanks : public OnDevice {
 protected:
  void SetUp() override;  // skips the test in a lone process
};

parallel::HostCommunicator& all_ranks();

// The launch's ranks in groups of `ranks`, each a job of its own. The last may be smaller.
struct Layout {
  Layout(const Device& device, int ranks, int parts,
         parallel::Collectives collectives = parallel::Collectives::kMpi);

  bool is_first() const { return world->rank() == 0; }

  std::unique_ptr<parallel::HostCommunicator> world;
  parallel::Mesh mesh;
};

// The first rank gets what a checkpoint would hold, and the others nothing.
embedding::Snapshot whole_table(parallel::HostCommunicator& world, const embedding::Snapshot& own);

// A model in training, on a mesh or in this process alone. It is fitted() to the log.
struct Session {
  Session(const Device& device, const model::ModelConfig& config, const model::StepConfig& steps,
          const data::Interactions& log, const parallel::Mesh* mesh = nullptr);

  std::vector<float> epoch(int64_t number, std::span<const model::Window> windows);  // by step

  model::Model model;
  model::Events events;
  train::Learner learner;
};

}  // namespace hastu::test
