// A model in one file. A checkpoint has all that training needs to go on, but for the events. An
// export has only what queries need. Nothing in either depends on the device that trained it.
#pragma once

#include <memory>

#include "model/model.h"
#include "model/vocabulary.h"
#include "signals/signals.h"
#include "store/file.h"

namespace hastu::store {

struct OptimizerState {
  int64_t steps = 0;
  float loss_scale = 0;                         // under Precision::kFloat16; 0 for the initial one
  int64_t steps_at_scale = 0;                   // since it last changed
  model::Arrays first_moments, second_moments;  // named and shaped like the weights
};

// What both kinds of file hold.
struct ModelContents {
  std::string config;         // gin text
  std::string trainer_state;  // JSON text
  const model::Vocabulary& vocabulary;
  model::Arrays weights;
  model::Snapshots tables;
  const signals::Signals* signals = nullptr;
};

struct Checkpoint {
  ModelContents model;
  OptimizerState optimizer;
  const data::IdMap& user_ids;
  std::span<const int64_t> learnt_events;  // see train::Run

  // On a mesh, `model` has this rank's shards of the dynamic tables, and these take the place of
  // their tensors. See parallel::gathered_tensors().
  std::map<std::string, std::vector<StreamedTensor>> gathered_tables;
};

// `log_fingerprint` is that of the run's events.
void save_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint,
                     const std::string& log_fingerprint, const Readers& readers,
                     const std::stop_token& stop = {});
void save_export(const std::filesystem::path& path, const ModelContents& model, bool is_best,
                 const Readers& readers);

// The parts of such a file. Arrays keep it open, and read it when they are streamed.
using SharedFile = std::shared_ptr<const StoredFile>;

std::string read_trainer_state(const StoredFile& file);
model::Vocabulary read_vocabulary(const StoredFile& file);  // not of checkpoints before version 3
model::Arrays read_weights(const SharedFile& file);
// For inference, only keys and rows; with a mesh, only the keys that this rank owns.
model::Snapshots read_tables(const StoredFile& file, model::Use use, const parallel::Mesh* mesh);
std::map<std::string, int64_t> count_table_keys(const StoredFile& file);
OptimizerState read_optimizer(const SharedFile& checkpoint);
std::vector<int64_t> read_learnt_events(const StoredFile& checkpoint,
                                        const data::Interactions& log);
int64_t read_steps(const StoredFile& checkpoint);

}  // namespace hastu::store
