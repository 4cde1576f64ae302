// Turns each row's label, action and contexts into numbers that travel with its event, and at the
// end into the features of a log.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/datasets/user_table.h"
#include "data/log/event_store.h"
#include "data/log/feature_columns.h"
#include "data/log/log.h"
#include "data/questions.h"

namespace hastu::data {

class FeatureValues {
 public:
  // False if the label is missing. Throws an InputError, without a place, if a value is unfit.
  bool read(Row row, const FeatureColumns& columns);
  // Of the last row: whichever it has of the label, the action, the details and the contexts.
  std::span<const int32_t> values() const { return values_; }

  void check_text(const std::string& log_name, Questions& questions) const;  // is UTF-8

  // `extras` holds those values for the events of `log`, which are in their final order.
  void move_into(Log& log, Extras extras, const FeatureColumns& columns,
                 const UserTable& users) const;

 private:
  std::vector<int32_t> values_;
  IdMap actions_;
  std::vector<IdMap> details_, contexts_;
};

}  // namespace hastu::data
