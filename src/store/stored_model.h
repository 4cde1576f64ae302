// A model on disk: a run's, or one that was exported. Opening it reads its settings and its
// vocabulary. Weights, optimiser state and events are read only when they are asked for, from the
// files as they were at the opening.
#pragma once

#include <exception>

#include "config/config.h"
#include "state/erasures.h"
#include "store/checkpoint.h"
#include "store/run_files.h"
#include "store/trainer_state.h"

namespace hastu::store {

// Every function throws InputError for a file that is missing, damaged or of a newer format.
class StoredModel {
 public:
  // Needs no lock, and may be called while the run is being trained.
  explicit StoredModel(const std::filesystem::path& folder, Which which = Which::kBest);

  config::Config config;  // fitted to the vocabulary
  model::Vocabulary vocabulary;
  TrainerState state;

  bool is_best() const { return is_best_; }  // by the validation split; it need not be the last
  bool is_exported() const { return is_exported_; }
  std::string origin() const;  // "the best model, from the end of epoch 3"

  // These change it in memory, for answers and evaluation. It can then not be trained on.
  void take_newer_items(const data::AttributeTable& rows);  // over those of the model's table
  void admit_new_items();  // to the vocabulary: those that only the table has, given features

  // For inference.
  std::unique_ptr<model::Model> load(const Device& device, const parallel::Mesh* mesh = nullptr,
                                     model::Start start = model::Start::kZeros) const;

  const SharedFile& file() const { return model_file_; }
  model::Arrays weights() const { return read_weights(model_file_); }
  model::Snapshots tables(model::Use use, const parallel::Mesh* mesh = nullptr) const {
    return read_tables(*model_file_, use, mesh);
  }
  signals::Signals signals() const;
  std::vector<signals::Combiner> combiners() const;  // of those
  std::optional<OptimizerState> optimizer() const;   // none in an export

  // The run's log, whole. An export has none.
  data::Interactions read_log() const;
  std::vector<int64_t> learnt_events(const data::Interactions& log) const {
    return read_learnt_events(*model_file_, log);
  }
  const std::string& log_fingerprint() const { return events().fingerprint(); }

  // For queries: the events of all users, or of one, whose values index `vocabulary`. They have no
  // IDs but the users'. An export, or a user whom the run lacks, gives no users.
  data::Interactions read_histories() const;
  data::Interactions read_history(const std::string& user) const;
  data::IdMap read_user_ids() const;

  // Of users whom the run's log may have. What answers or trains from that log removes them first.
  hastu::state::Erasures erasures() const;

  Readers readers() const;  // of the model's file

  // These write the model without its events and optimiser state, in place of any earlier export.
  void export_to(const std::filesystem::path& folder) const;
  void write_alone(const std::filesystem::path& file, const Readers& readers) const;

 private:
  void open_files(const ModelFiles& files);
  void migrate_vocabulary();
  const StoredFile& events() const;
  data::Interactions read_users(data::IdMap ids, int32_t first, int32_t users) const;

  std::filesystem::path folder_;
  SharedFile model_file_, events_file_;
  std::exception_ptr events_fault_;  // why there is no events_file_
  bool is_best_ = false;
  bool is_exported_ = false;
};

}  // namespace hastu::store
