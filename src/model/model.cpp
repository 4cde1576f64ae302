#include "model/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "model/borrowed_terms.h"
#include "ops/loss/softmax_loss.h"
#include "parallel/mesh.h"
#include "parallel/shards.h"

namespace hastu::model {
namespace {

constexpr const char* kPositionTable = "position_embedding.weight";
constexpr const char* kAgeTable = "time_embedding.weight";
constexpr const char* kItemTerms = "item_attributes.weight";
constexpr const char* kNewItemTerms = "new_item_attributes.weight";  // never stored
constexpr int32_t kItemsEncodedAtOnce = 1 << 16;
constexpr int kTimeBuckets = 129;

std::string dense_table_name(const Feature& feature) {
  if (feature.scope == Scope::kUser && feature.attributes) return "user_attributes.weight";
  if (feature.scope == Scope::kDetail) return "detail_embedding." + feature.name + ".weight";
  if (feature.scope == Scope::kUser) return "context_embedding." + feature.name + ".weight";
  return feature.scope == Scope::kItem ? "item_embedding.weight" : "action_embedding.weight";
}

ParameterSpec table_spec(const std::string& name, int64_t rows, int width,
                         Initializer initializer) {
  return {name, {rows, width}, {rows, padded(width)}, initializer};
}

// A row for each of a vocabulary's IDs, or of a lexicon's terms.
ParameterSpec growing_spec(const std::string& name, int32_t rows, int width) {
  ParameterSpec spec = table_spec(name, rows, width, {Initializer::Kind::kTruncatedNormal, 0.02F});
  spec.stored_shape[0] = ops::catalogue_rows(rows);
  spec.grows = true;
  return spec;
}

Initializer uniform_by(int rows) {
  return {Initializer::Kind::kUniform, 1 / std::sqrt(static_cast<float>(rows))};
}

const Array& array_in(const Arrays& arrays, const std::string& name) {
  if (!arrays.contains(name)) throw InputError("got no values for parameter {}", name);
  return arrays.at(name);
}

attention::MaskRule mask_of(const ModelConfig& config) {
  attention::MaskRule mask{.target_group_size =
                               config.ranking ? config.ranking->candidate_group : 1};
  const LongHistory& spans = config.long_history;
  if (spans.window == 0) return mask;
  const ops::SequenceLayout layout = config.layout();
  mask.window_left = spans.window * layout.tokens_per_event;
  mask.global_keys = layout.history_tokens(spans.prefix);
  mask.global_queries = spans.suffix * layout.tokens_per_event;
  return mask;
}

Array summed_by_pieces(const Array& own, const parallel::Axis& ranks) {
  return {own.shape, [own, &ranks](const Array::Sink& sink) {
            own.stream([&](std::span<const float> piece) {
              std::vector<float> sum(piece.begin(), piece.end());
              ranks.host().all_reduce({sum.data(), DType::kF32, {std::ssize(sum)}});
              sink(sum);
            });
          }};
}

}  // namespace

Model::Model(const Device& device, const ModelConfig& config, Use use, const parallel::Mesh* mesh,
             Start start)
    : config_(checked(config)),
      mesh_(mesh),
      arena_(device),
      parameters_(arena_, parameter_specs(start), use,
                  config.precision == Precision::kFloat16 ? DType::kF16 : DType::kBF16),
      gemm_(arena_) {
  if (start == Start::kRoundedZeros)
    rounded_.emplace(arena_, config_.schema.item().values, config_.width);
  if (start == Start::kInitialValues) {
    parameters_.initialize(random_key(config, Draws::kInitialValues));
  }
  for (const Feature& feature : config_.schema.features) {
    if (feature.is_dynamic() && !tables_.contains(feature.table.name)) add_table(feature, use);
  }
  encode_attributes(use);
}

void Model::encode_attributes(Use use) {
  for (const Feature& feature : config_.schema.features) {
    if (!feature.attributes) continue;
    const auto& [table, lexicon] = *feature.attributes;
    if (feature.scope == Scope::kUser) {
      user_bags_ = copy_bags(arena_, encode(lexicon, table, 0, feature.values, Vectors::kInBags));
    } else if (use == Use::kTraining) {
      const Shape shape = own_item_rows().master.shape();
      tower_.emplace(arena_, gemm_, gemm(use), parameters_.at(kItemTerms),
                     encode(lexicon, table, first_item(), held_items(), Vectors::kInBlocks)
                         .padded_to(shape[0]),
                     use);
      composed_items_ = arena_.zeros(DType::kF32, shape);
      is_new_ = arena_.zeros(DType::kU8, {shape[0]});
      compose_items();
    }
  }
}

void Model::add_attributes(int32_t first_item, const data::AttributeTable& table, int32_t first_row,
                           int32_t count, float sign) const {
  const Feature& item = config_.schema.item();
  for (int32_t done = 0, some = 0; item.attributes && done < count; done += some) {
    const int32_t trained_left = item.trained_values() - (first_item + done);
    some = std::min({kItemsEncodedAtOnce, count - done, trained_left > 0 ? trained_left : count});
    const Parameter terms = parameters_.at(trained_left > 0 ? kItemTerms : kNewItemTerms);
    EncodedRows rows =
        encode(item.attributes->lexicon, table, first_row + done, some, Vectors::kInBlocks);
    rows.scale(sign);
    const auto add_to = [&](const Tensor& vectors) {
      Arena scratch(device());
      ItemTower(scratch, gemm_, gemm_, terms, rows, Use::kInference)
          .forward(nullptr, {}, vectors, vectors);
      device().synchronize();
    };
    if (rounded_) {
      rounded_->edit(first_item + done, some, add_to);
    } else {
      add_to(own_item_rows().master.slice(0, first_item + done, some));
    }
  }
}

void Model::compose_items(const ops::IdDropout& dropout) const {
  if (tower_) tower_->forward(nullptr, dropout, own_item_rows().master, composed_items_);
}

void Model::mark_new_items(const std::vector<uint8_t>& of_all) {
  if (!tower_) return;
  const auto held = [&](int64_t item) {
    return of_all.begin() + std::min(item, std::ssize(of_all));
  };
  const std::vector is_new(held(first_item()), held(first_item() + held_items()));
  upload(device(), is_new, is_new_.rows(std::ssize(is_new)));
  const Tensor own = own_item_rows().master;
  for (int64_t item = 0; item < std::ssize(is_new); ++item) {
    if (is_new[item] != 0) device().zero(own.slice(0, item, 1));
  }
  compose_items();
}

ops::IdDropout Model::id_dropout(const int64_t* step) const {
  return {config_.id_dropout, random_key(config_, Draws::kDroppedIds), step,
          is_new_.data<uint8_t>(), first_item()};
}

std::vector<ParameterSpec> Model::parameter_specs(Start start) const {
  using Kind = Initializer::Kind;
  std::vector<ParameterSpec> specs = layer_parameters(layer_config());
  const auto add_mlp = [&](const MlpConfig& mlp) {
    std::ranges::move(mlp_parameters(mlp), std::back_inserter(specs));
  };
  const int width = config_.width;
  const Schema& schema = config_.schema;
  const auto projects = [&](bool contexts) {
    return schema.item_width > 0 && std::ranges::any_of(schema.features, [&](const Feature& each) {
             return each.is_dynamic() && (each.scope == Scope::kUser) == contexts;
           });
  };
  if (projects(/*contexts=*/false)) add_mlp(item_projection());
  if (projects(/*contexts=*/true)) add_mlp(context_projection());
  if (config_.time_encoding) {
    specs.push_back(table_spec(kAgeTable, ops::kAgeBuckets, width, uniform_by(ops::kAgeBuckets)));
  }
  for (const Feature& feature : schema.features) {
    if (feature.is_dynamic()) continue;
    const int32_t terms = feature.attributes ? feature.attributes->lexicon.terms.size() : 0;
    const bool is_bagged = feature.attributes && feature.scope == Scope::kUser;
    if (feature.scope != Scope::kItem) {
      specs.push_back(
          growing_spec(dense_table_name(feature), is_bagged ? terms : feature.values, width));
    }
    if (!feature.attributes || is_bagged) continue;
    specs.push_back(growing_spec(kItemTerms, terms, width));
    if (feature.new_values > 0) specs.push_back(growing_spec(kNewItemTerms, terms, width));
  }
  const Initializer papers{Kind::kNormal,
                           std::sqrt(2 / static_cast<float>(config_.positions + width))};
  specs.push_back(
      table_spec(kPositionTable, config_.positions, width,
                 config_.variant == Variant::kPaper ? papers : uniform_by(config_.positions)));
  if (config_.ranking) add_mlp(head());
  if (!schema.item().is_dynamic() && start != Start::kRoundedZeros)
    specs.push_back(item_table_spec());
  return specs;
}

ParameterSpec Model::item_table_spec() const {
  const Feature& item = config_.schema.item();
  ParameterSpec spec = growing_spec(dense_table_name(item), item.values, config_.width);
  if (item_shard().count == 1) return spec;
  if (item.values < item_shard().count) {
    throw InputError("{} replicas cannot share out {} items", item_shard().count, item.values);
  }
  spec.shard = {first_item(), held_items()};
  spec.stored_shape[0] = ops::catalogue_rows(held_items());
  return spec;
}

ops::Shard Model::item_shard() const {
  if (mesh_ == nullptr || !config_.shards_items || config_.schema.item().is_dynamic()) return {};
  return {mesh_->replicas.rank(), mesh_->replicas.size()};
}

void Model::add_table(const Feature& feature, Use use) {
  const DynamicTable& named = feature.table;
  const Schema& schema = config_.schema;
  const int width = feature.scope == Scope::kUser ? schema.context_width : schema.item_width;
  embedding::TableConfig table = named.config;
  table.width = width > 0 ? width : config_.width;
  table.seed = key_for_name(random_key(config_, Draws::kInitialValues), named.name).bits(0);
  if (use == Use::kInference) table.optimizer = embedding::Optimizer::kSgd;  // which has no state
  if (mesh_ != nullptr) {
    table = parallel::shard_config(table, named.holds_every_key, mesh_->world.rank(),
                                   mesh_->world.size());
  }
  tables_[named.name] = std::make_unique<embedding::Table>(device(), table);
}

Arrays Model::export_arrays(const Device& reader, const Tensor& buffer) const {
  Arrays arrays = parameters_.export_arrays(reader, buffer);
  if (mesh_ == nullptr) return arrays;
  for (const ParameterSpec& spec : parameters_.specs()) {
    if (spec.shard) arrays[spec.name] = summed_by_pieces(arrays.at(spec.name), mesh_->replicas);
    if (!spec.heads_at) continue;
    std::vector<float> values = arrays.at(spec.name).collect();
    mesh_->tensor_parallel.host().all_reduce({values.data(), DType::kF32, spec.shape});
    arrays[spec.name] = Array::of(spec.shape, std::move(values));
  }
  return arrays;
}

void Model::import_weights(const Arrays& weights, Growth growth) {
  const Feature& item = config_.schema.item();
  Arrays arrays = weights;
  if (item.attributes && item.new_values > 0) {
    arrays[kNewItemTerms] = with_borrowed_rows(
        array_in(weights, kItemTerms), array_in(weights, dense_table_name(item)), *item.attributes);
  }
  if (rounded_) {
    rounded_->import(array_in(weights, dense_table_name(item)), growth);
    arrays.erase(dense_table_name(item));
  }
  parameters_.import_arrays(arrays, parameters_.flat().master, growth);
  if (tower_) {
    compose_items();
  } else if (item.attributes) {
    const data::AttributeTable& table = item.attributes->table;
    add_attributes(0, table, first_item(), std::min(held_items(), table.ids.size() - first_item()));
  }
}

Snapshots Model::export_tables() const {
  Snapshots snapshots;
  for (const auto& [name, table] : tables_) snapshots[name] = table->export_snapshot();
  return snapshots;
}

void Model::import_tables(const Snapshots& tables) {
  for (const auto& [name, snapshot] : tables) {
    if (!tables_.contains(name)) {
      throw InputError(fmt::format("got a table '{}', which this model does not have", name));
    }
  }
  for (const auto& [name, table] : tables_) {
    if (!tables.contains(name)) throw InputError(fmt::format("got no table '{}'", name));
    if (mesh_ == nullptr) {
      table->import_snapshot(tables.at(name));
    } else {
      table->import_snapshot(parallel::shard_of(tables.at(name), table->config(),
                                                mesh_->world.rank(), mesh_->world.size()));
    }
  }
}

std::map<std::string, embedding::Counts> Model::table_counts() const {
  std::map<std::string, embedding::Counts> counts;
  for (const auto& [name, table] : tables_) {
    counts[name] = table->counts();
    if (mesh_ != nullptr) counts[name] = parallel::total_counts(mesh_->world, counts[name]);
  }
  return counts;
}

Parameter Model::dense_table(const Feature& feature) const {
  Parameter table = parameters_.at(dense_table_name(feature));
  if (tower_ && feature.scope == Scope::kItem) table.master = table.working = composed_items_;
  return table;
}

Parameter Model::own_item_rows() const {
  return parameters_.at(dense_table_name(config_.schema.item()));
}

Parameter Model::position_table() const {
  return parameters_.at(kPositionTable);
}

Parameter Model::age_table() const {
  return parameters_.find(kAgeTable);
}

MlpConfig Model::item_projection() const {
  return {"item_mlp", config_.schema.item_width, {config_.width, config_.width}};
}

MlpConfig Model::context_projection() const {
  return {"context_mlp", config_.schema.context_width, {config_.width, config_.width}};
}

MlpConfig Model::head() const {
  const RankingHead& head = *config_.ranking;
  return {"head", config_.width, head.widths, head.activation, head.bias};
}

LayerConfig Model::layer_config() const {
  LayerConfig layers{
      .layers = config_.layers,
      .width = config_.width,
      .heads = config_.heads,
      .head_dim = config_.head_dim,
      .norm_epsilon = config_.norm_epsilon,
      .dropout = config_.layer_dropout,
      .late_layers = config_.long_history.late_layers,
      .mask = mask_of(config_),
      .divisor = static_cast<float>(config_.divisor > 0 ? config_.divisor : config_.positions),
      .position_entries = config_.position_bias ? 2 * config_.positions - 1 : 0,
      .time_buckets = config_.time_bias == TimeBias::kNone ? 0 : kTimeBuckets,
      .recompute_normed = config_.recompute_normed,
      .recompute_uvqk = config_.recompute_uvqk,
      .fp8 = config_.fp8};
  if (config_.variant == Variant::kNvidia) {
    layers.learned_norms = true;
    layers.uvqk_bias = true;
    layers.projection_bias = false;
    layers.uvqk_deviation = std::nullopt;
    layers.alpha = 1 / std::sqrt(static_cast<float>(config_.head_dim));
  }
  if (mesh_ != nullptr) {
    layers.tensor_parallel_rank = mesh_->tensor_parallel.rank();
    layers.tensor_parallel_size = mesh_->tensor_parallel.size();
    layers.all_reduce = [&group = mesh_->tensor_parallel.device()](const Tensor& terms) {
      group.all_reduce(terms);
    };
  }
  return layers;
}

}  // namespace hastu::model
