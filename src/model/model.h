// The weights of an HSTU model: its dense parameters and its dynamic tables. It holds no
// activations: those belong to what trains it (train/step) and to what asks it (infer).
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/device.h"
#include "embedding/table.h"
#include "model/config.h"
#include "model/item_tower.h"
#include "model/layer_stack.h"
#include "model/mlp.h"
#include "model/parameters.h"
#include "model/rounded_items.h"
#include "ops/batch.h"
#include "ops/loss/softmax_loss.h"

namespace hastu::parallel {
struct Mesh;
}

namespace hastu::model {

// The seed gives an independent key to each use of random numbers.
enum class Draws { kInitialValues, kTrainingSteps, kDroppedIds };
inline RandomKey random_key(const ModelConfig& config, Draws draws) {
  return RandomKey(config.seed).child(static_cast<uint64_t>(draws));
}

using Snapshots = std::map<std::string, embedding::Snapshot>;  // of dynamic tables, by name

// Drawing a large table takes seconds, so a model whose weights will be imported starts at zeros.
// With kRoundedZeros, which is for inference on one GPU, a dense item table is also no parameter
// but rounded_items(); such a model cannot export it.
enum class Start { kInitialValues, kZeros, kRoundedZeros };

class Model {
 public:
  // Throws InputError for an impossible config, and OutOfMemory.
  //
  // With a mesh, which must outlive it, this is one rank's part of the model. Every rank then makes
  // the same calls, to it and to what is built from it, with the same arguments, and gets the
  // results of the whole model.
  Model(const Device& device, const ModelConfig& config, Use use,
        const parallel::Mesh* mesh = nullptr, Start start = Start::kInitialValues);

  const Device& device() const { return arena_.device(); }
  const ModelConfig& config() const { return config_; }
  const parallel::Mesh* mesh() const { return mesh_; }
  int64_t parameter_count() const { return parameters_.count(); }  // without the dynamic tables

  // See Parameters. On a mesh, all ranks get the whole of every array. A sharded table comes a
  // piece at a time, so all have to stream it together.
  Arrays export_weights() const { return export_arrays(device(), parameters_.flat().master); }
  Arrays export_arrays(const Device& reader, const Tensor& buffer) const;
  // Throws InputError, naming the tensor, if one is missing or has another shape.
  void import_weights(const Arrays& weights, Growth growth = Growth::kRefused);

  // The dynamic tables, by name. Importing needs every table, and no other. On a mesh, only the
  // first rank's exports have keys.
  Snapshots export_tables() const;
  void import_tables(const Snapshots& tables);
  std::map<std::string, embedding::Counts> table_counts() const;

  // For items with features. A model for inference adds those to the items' rows as it imports
  // them. This adds or, if `sign` is -1, takes out those of some further rows of a table.
  void add_attributes(int32_t first_item, const data::AttributeTable& table, int32_t first_row,
                      int32_t count, float sign = 1) const;
  // A model for training keeps the two apart, and dense_table() has their sum as of this call. A
  // step drops some IDs from it, so evaluation needs another.
  void compose_items(const ops::IdDropout& dropout = {}) const;
  // Items that have no training event get no row of their own, as new ones have none.
  void mark_new_items(const std::vector<uint8_t>& of_all);
  ops::IdDropout id_dropout(const int64_t* step) const;
  const ItemTower* item_tower() const { return tower_ ? &*tower_ : nullptr; }  // only in training

  // What encoders, learners and scorers are built from.
  const Parameters& parameters() const { return parameters_; }
  ops::Gemm gemm(Use use = Use::kInference) const {
    return use == Use::kTraining && config_.bf16_on_cpu ? gemm_.with_bf16_products() : gemm_;
  }
  DType activation_type() const { return parameters_.flat().working.dtype(); }

  Parameter position_table() const;  // [positions, padded(width)]
  Parameter age_table() const;       // absent without time_encoding
  // [ops::catalogue_rows(values), padded(width)]; for users' attributes, the terms of user_bags().
  Parameter dense_table(const Feature& feature) const;
  Parameter own_item_rows() const;  // without the features
  // On a mesh, those two may have only this replica's range of the items. A dense table of items is
  // the last of the parameters.
  ops::Shard item_shard() const;
  const RoundedItems* rounded_items() const { return rounded_ ? &*rounded_ : nullptr; }
  ops::Bags user_bags() const { return user_bags_; }
  embedding::Table& table(const std::string& name) const { return *tables_.at(name); }

  LayerConfig layer_config() const;
  MlpConfig item_projection() const;  // these two have 0 inputs if the tables need no MLP
  MlpConfig context_projection() const;
  MlpConfig head() const;  // of a ranking model

 private:
  std::vector<ParameterSpec> parameter_specs(Start start) const;
  void add_table(const Feature& feature, Use use);
  void encode_attributes(Use use);
  ParameterSpec item_table_spec() const;
  int32_t first_item() const { return item_shard().first_of(config_.schema.item().values); }
  int32_t held_items() const { return item_shard().size_of(config_.schema.item().values); }

  ModelConfig config_;
  const parallel::Mesh* mesh_;
  Arena arena_;
  Parameters parameters_;
  ops::Gemm gemm_;
  std::map<std::string, std::unique_ptr<embedding::Table>> tables_;

  std::optional<RoundedItems> rounded_;
  std::optional<ItemTower> tower_;
  Tensor composed_items_, is_new_;
  ops::Bags user_bags_;
};

}  // namespace hastu::model
