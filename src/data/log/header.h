// The first row of a file, as the place where columns are looked up by name or by number.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/message.h"
#include "data/log/column_names.h"

namespace hastu::data {

std::optional<size_t> column_number(std::string_view text);

struct Header {
  std::string file_name;
  std::span<const std::string> fields;
  bool has_names = false;  // otherwise the fields are those of an event

  // Even without `has_names`. A nested field may go by the end of its name, if no other does.
  std::optional<size_t> find_name(const std::string& name) const;
  std::optional<size_t> find(Role role, const std::string& wanted) const;  // a name or a number
  size_t require(Role role, const std::string& wanted) const;

  std::vector<size_t> named_columns(Role role) const;  // with one of its usual names, best first
  std::vector<size_t> loosely_named_columns(Role role) const;
  size_t unique(Role role, size_t index) const;  // fails if another has the same name

  std::string label(size_t index) const;  // its name, or its number
  // The same for advice, where a name that a shell or --columns would cut up gives way to the
  // number.
  std::string spelling(size_t index) const;
  std::string listing() const;
  std::string contents() const;  // a sentence that lists the columns

  [[noreturn]] void fail(const Message& problem) const;
};

}  // namespace hastu::data
