// Turns filters into sets of items. It keeps those of the tests that were used last, and mends them
// item by item as the catalogue changes, so a repeated test costs one look-up.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <unordered_map>

#include "infer/items/catalogue.h"
#include "infer/items/filter.h"

namespace hastu::infer {

class FilterCache {
 public:
  explicit FilterCache(const Catalogue& catalogue) : catalogue_(catalogue) {}

  void check(const std::string& where) { entry_of(where); }  // throws an InputError
  Allowed allowed_by(const Filter& filter);                  // but for its caps

 private:
  struct Entry {
    std::string text;
    std::optional<data::Where> where;
    Allowed set;
    int64_t era = -1;
    size_t changes = 0;  // of that era, which the set has taken in
  };

  Entry& entry_of(const std::string& where);
  void bring_up_to_date(Entry& entry) const;

  const Catalogue& catalogue_;
  std::list<Entry> entries_;  // the latest used first
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_text_;
  Allowed last_listed_;  // of a filter with `only`
};

}  // namespace hastu::infer
