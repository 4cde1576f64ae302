// The items of a model that answers: those that it was trained on, and then those that a table or
// an event has brought since. An item keeps its index for as long as the catalogue lasts.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "data/items/where.h"
#include "hastu/engine.h"
#include "infer/score/item_set.h"

namespace hastu::infer {

class Catalogue {
 public:
  // What the model can do with an item that it was not trained on.
  enum class NewItems {
    kNothing,  // its items are in a dynamic table
    kRows,     // it can give the item a row of zeros
    kVectors,  // and fill that from the item's attributes
  };

  // The first rows of `table`, which may be null, are those of `trained`, which must outlive it.
  // The model has `rows` for items.
  Catalogue(const data::IdMap& trained, std::shared_ptr<const data::AttributeTable> table,
            NewItems new_items, int32_t rows);

  // An item is known if it has a vector, or has been met. Only those are ever scored.
  std::optional<int32_t> find(std::string_view id) const;
  std::string_view id(int32_t item) const;
  bool has_vector(int32_t item) const {
    return item < trained_.size() || state_of(item).has_vector;
  }
  int32_t known() const { return trained_.size() + new_known_; }      // how many are
  int32_t size() const { return trained_.size() + new_ids_.size(); }  // with those that are not
  int32_t rows() const { return rows_; }  // that the model needs: the known items', and spares

  // Makes an item known, since it has had an event, if the model can give it a row.
  std::optional<int32_t> meet(std::string_view id);
  // Returns the item of each row. `rows` has the columns of columns().
  std::vector<int32_t> put(const data::AttributeTable& rows);
  void set_withdrawn(std::string_view id, bool is_withdrawn);  // it need not be known yet
  void offer_only(std::span<const int32_t> items);

  const data::AttributeTable& columns() const { return *table_; }  // its rows may be stale
  data::AttributeTable rows_of(const data::IdMap& ids) const;
  Cell cell(int32_t item, size_t column) const;
  Cell cell(std::string_view id, size_t column) const;  // of an item that need not be known

  // The known items that are not withdrawn, and that pass `where` unless it is null.
  ItemSet offered(const data::Where* where) const;
  bool is_offered(int32_t item, const data::Where* where) const;

  // For what is derived from it: the items that have changed, since era() last did.
  int64_t era() const { return era_; }
  std::span<const int32_t> changed() const { return changed_; }

 private:
  struct State {
    bool has_vector = false;
    bool is_known = false;
  };
  struct Row {
    const data::AttributeTable& table;
    int32_t index;  // which may be past its end
  };

  std::optional<int32_t> index_of(std::string_view id) const;
  int32_t add(std::string_view id);
  const State& state_of(int32_t item) const { return states_[item - trained_.size()]; }
  bool is_known(int32_t item) const { return item < trained_.size() || state_of(item).is_known; }
  void make_known(int32_t item, bool with_vector);
  void note_change(int32_t item);
  void start_era();
  Row row_of(int32_t item) const;
  void fold_recent_rows();

  const data::IdMap& trained_;
  NewItems new_items_;
  data::IdMap new_ids_;
  std::vector<State> states_;  // of those
  int32_t new_known_ = 0;
  int32_t rows_;

  // A row cannot change in place, so the latest ones are kept apart until they are many.
  std::shared_ptr<const data::AttributeTable> table_;  // by item
  data::AttributeTable recent_;

  std::unordered_set<int32_t> withdrawn_;
  std::optional<std::unordered_set<int32_t>> only_;

  int64_t era_ = 0;
  std::vector<int32_t> changed_;
};

// With the spare rows that a catalogue of `items` takes each time that it runs out of them.
int32_t with_spare_rows(int32_t items, int32_t trained);

}  // namespace hastu::infer
