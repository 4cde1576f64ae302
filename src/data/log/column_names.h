// What columns are called: the usual names of each role, and the names that --columns gives.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/log/formula.h"

namespace hastu::data {

struct NamedSet;

enum class Role { kUser, kItem, kTime, kLabel, kAction, kDetail, kContext };
std::string_view name_of(Role role);

// Without letter case, punctuation or RecBole's type: "User ID" and "user_id:token" are "userid".
std::string plain_name(std::string_view name);

// The place of `name` among the role's usual names, the best being 0; nothing if it is not one.
std::optional<size_t> usual_name_rank(Role role, std::string_view name);

// The same for a name that is a usual one only as a list's or a nested field's: "item_ids",
// "item_id_list", "events.item_id".
std::optional<size_t> loose_name_rank(Role role, std::string_view name);
bool names_a_list(std::string_view name);  // of items or times

struct ColumnRequest {
  // Each is a name or a number from 1, or empty if it was not given. The time may also be "none",
  // or a date and a time of day joined by "+".
  std::string user, item, time;
  // Each is absent if it was not given, and empty for "none".
  std::optional<Formula> label, action;
  std::optional<std::vector<std::string>> details, contexts;

  bool needs_labels = false;
  const NamedSet* set = nullptr;          // supplies the label, action and contexts, if not given
  std::vector<std::string> user_columns;  // of its file of users

  // Set for a table of users or of items, which has the IDs of that role alone.
  std::optional<Role> table_of;

  std::vector<std::string> feature_columns() const;  // all that the four name

  static ColumnRequest parse(std::string_view text);  // "user=uid,item=2"
};

// Two texts for --columns as one: `given`, and the roles of `base` that it leaves out.
std::string merge_columns(std::string_view base, std::string_view given);

// Whether `row` has a name for each, be it a usual one or the one that was asked for. In a
// table of users or of items, one name is enough, and "id" is one.
bool names_user_and_item(std::span<const std::string> row, const ColumnRequest& request);

}  // namespace hastu::data
