// The weights of the HSTU retrieval model. A Learner trains them and a Retriever uses them; the
// model itself holds no activations or optimiser state.
#pragma once

#include "core/device.h"
#include "embedding/table.h"
#include "model/config.h"
#include "model/layer_stack.h"
#include "model/parameters.h"

namespace hastu::model {

// The seed gives an independent key to each use of random numbers.
enum class Draws { kInitialValues, kTrainingSteps };
inline RandomKey random_key(const ModelConfig& config, Draws draws) {
  return RandomKey(config.seed).child(static_cast<uint64_t>(draws));
}

class Model {
 public:
  // Draws the initial values. Throws InputError for an impossible config, and OutOfMemory.
  Model(const Device& device, const ModelConfig& config, Use use);

  const Device& device() const { return arena_.device(); }
  const ModelConfig& config() const { return config_; }
  int64_t parameter_count() const { return parameters_.count(); }

  NamedArrays export_weights() const;
  // Throws InputError, naming the tensor, if one is missing or has another shape.
  void import_weights(const NamedArrays& weights);

  // The dynamic tables, by name. Importing needs every table, and no other.
  std::map<std::string, embedding::Snapshot> export_tables() const;
  void import_tables(const std::map<std::string, embedding::Snapshot>& tables);
  std::map<std::string, embedding::Counts> table_counts() const;

  // What encoders, learners and retrievers are built from.
  const Parameters& parameters() const { return parameters_; }
  Parameter item_table() const;      // [ops::catalogue_rows(items), padded(width)]
  Parameter position_table() const;  // [positions, padded(width)]
  LayerConfig layer_config() const;
  const ops::Gemm& gemm() const { return gemm_; }

 private:
  ModelConfig config_;
  Arena arena_;
  Parameters parameters_;
  ops::Gemm gemm_;
};

}  // namespace hastu::model
