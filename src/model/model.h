// The weights of an HSTU model: its dense parameters and its dynamic tables. A Learner trains them,
// and a Retriever or a Scorer uses them; the model itself holds no activations.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/device.h"
#include "embedding/table.h"
#include "model/config.h"
#include "model/layer_stack.h"
#include "model/mlp.h"
#include "model/parameters.h"
#include "ops/batch.h"

namespace hastu::parallel {
struct Mesh;
}

namespace hastu::model {

// The seed gives an independent key to each use of random numbers.
enum class Draws { kInitialValues, kTrainingSteps };
inline RandomKey random_key(const ModelConfig& config, Draws draws) {
  return RandomKey(config.seed).child(static_cast<uint64_t>(draws));
}

class Model {
 public:
  // Draws the initial values. Throws InputError for an impossible config, and OutOfMemory.
  //
  // With a mesh, which must outlive it, this is one rank's part of the model. Every rank then makes
  // the same calls, to it and to what is built from it, with the same arguments, and gets the
  // results of the whole model.
  Model(const Device& device, const ModelConfig& config, Use use,
        const parallel::Mesh* mesh = nullptr);

  const Device& device() const { return arena_.device(); }
  const ModelConfig& config() const { return config_; }
  const parallel::Mesh* mesh() const { return mesh_; }
  int64_t parameter_count() const { return parameters_.count(); }  // without the dynamic tables

  NamedArrays export_weights() const;
  // Throws InputError, naming the tensor, if one is missing or has another shape.
  void import_weights(const NamedArrays& weights);

  // Of any buffer that is laid out as the weights are.
  NamedArrays export_arrays(const Tensor& buffer) const;

  // The dynamic tables, by name. Importing needs every table, and no other. On a mesh, only the
  // first rank's exports have keys.
  std::map<std::string, embedding::Snapshot> export_tables() const;
  void import_tables(const std::map<std::string, embedding::Snapshot>& tables);
  std::map<std::string, embedding::Counts> table_counts() const;

  // What encoders, learners, retrievers and scorers are built from.
  const Parameters& parameters() const { return parameters_; }
  const ops::Gemm& gemm() const { return gemm_; }
  DType activation_type() const { return parameters_.flat().working.dtype(); }

  Parameter item_table() const;      // [ops::catalogue_rows(items), padded(width)]; no features
  Parameter position_table() const;  // [positions, padded(width)]
  Parameter age_table() const;       // absent without time_encoding
  // The contexts', then the actions' if there are any, then the items'.
  int table_count() const { return static_cast<int>(tables_.size()); }
  embedding::Table& table(int index) const { return *tables_[index].table; }

  ops::SequenceLayout layout() const;
  LayerConfig layer_config() const;
  MlpConfig item_projection() const;  // these two with an item_width
  MlpConfig context_projection() const;
  MlpConfig head() const;  // of a ranking model

 private:
  struct OwnedTable {
    std::string name;
    std::unique_ptr<embedding::Table> table;
  };

  std::vector<ParameterSpec> parameter_specs() const;
  void add_table(const NamedTable& named, int width, Use use);

  ModelConfig config_;
  const parallel::Mesh* mesh_;
  Arena arena_;
  Parameters parameters_;
  ops::Gemm gemm_;
  std::vector<OwnedTable> tables_;
};

}  // namespace hastu::model
