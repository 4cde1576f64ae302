// The rows that one batch takes from a model's dynamic tables, as one small dense table:
//
//   keys --[find, read]--> distinct rows --[an MLP, if the tables are narrow]--> the users' tables
//                                                                                the events'
//                                                                                the items'
//
// So each key is looked up and projected once, however often it occurs, and the rest of the model
// works as it does on dense tables. No call allocates device memory or waits for the device, unless
// the tables are sharded. Without dynamic tables every call does nothing.
#pragma once

#include <optional>
#include <vector>

#include "model/model.h"
#include "ops/embedding.h"
#include "parallel/sharded_lookup.h"

namespace hastu::model {

// The most values, repeats included, that a batch has of a feature, by the feature's scope.
struct KeyCounts {
  int items = 0;
  int events = 0;
  int users = 0;
};

class BatchTable {
 public:
  // Under Use::kInference the tables do not change, and an unknown key reads as zeros.
  //
  // With `catalogue`, which is the key of each item in the device's memory, every batch takes all
  // the items' rows, in their order.
  BatchTable(Arena& arena, const Model& model, KeyCounts limits, Use use,
             const int64_t* catalogue = nullptr);

  // How a batch's keys are laid out, and memory for them.
  int span_count() const { return static_cast<int>(spans_.size()); }
  int32_t key_count() const { return key_count_; }
  ops::BatchKeys allocate_keys(Arena& arena) const;

  // For a dynamic feature: where its keys go, and where its rows will be.
  void place_keys(const Feature& feature, ops::FeaturePlace& place) const;
  ops::FeatureRows rows_of(const Feature& feature) const;

  void prefetch(const ops::BatchKeys& keys, KeyCounts counts) const;
  void look_up(const ops::BatchKeys& keys, KeyCounts counts);

  // These follow look_up() with the same counts.

  // For dynamic items: F32 [ops::catalogue_rows(most_items()), padded(width)], with no working
  // copy. In training the gradient starts as zero.
  Parameter item_rows(KeyCounts counts) const;
  int32_t most_items(KeyCounts counts) const;  // that are distinct
  const embedding::Found& found_items() const { return spans_.back().found; }

  // Takes the rows' gradient back through the MLPs. With `overflowed`, sets it if the result is not
  // finite.
  void backward(KeyCounts counts, int32_t* overflowed) const;
  void update(KeyCounts counts, const ops::UpdateControl* control);

  // On a mesh, for a replica that has no batch while others have: in place of look_up() and
  // update().
  void stand_by();
  void stand_by_for_update(const ops::UpdateControl* control);

 private:
  // One table's keys and rows.
  struct Span {
    std::string name;
    Scope scope;
    int sharers;
    int32_t first_key;
    int64_t first_row;
    int32_t most_rows;  // the distinct keys that there can be
    embedding::Found found;
    std::optional<parallel::ShardedLookup> sharded;  // on a mesh
  };

  // The rows that one MLP projects, as wide as their tables.
  struct Part {
    int64_t first_row = 0;
    Tensor values, gradient;  // views of the result unless they are projected
    std::optional<Mlp> projection;
  };

  void add_span(Arena& arena, const Feature& feature, KeyCounts limits);
  Part make_part(Arena& arena, int64_t first_row, int64_t rows, const MlpConfig& projection) const;
  const Span* find_span(const std::string& name) const;
  bool takes_catalogue(const Span& span) const;
  embedding::Access access() const;
  embedding::Keys keys_of(const Span& span, const ops::BatchKeys& keys, KeyCounts counts) const;
  int64_t rows_in_use(const Part& part, KeyCounts counts) const;
  Tensor table_rows(const Span& span, KeyCounts counts, Tensor Part::*which) const;

  const Model& model_;
  Use use_;
  const int64_t* catalogue_;
  std::vector<Span> spans_;  // the users' tables, the events', and last the items'
  int32_t key_count_ = 0;
  int64_t row_count_ = 0;
  Tensor values_, gradient_;
  Part users_, events_;  // the items' rows are with the events'
};

}  // namespace hastu::model
