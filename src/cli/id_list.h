// Lists of IDs on the command line, where an ID may itself have commas.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "data/log/column_names.h"
#include "data/log/id_map.h"

namespace hastu::cli {

// The IDs in the values of an option that may be repeated. A value that is one of `known` is that
// ID. Any other is a list with commas between, in which an ID may be quoted as in CSV. Throws an
// InputError that names `option_name` for a broken quote, or a value that could be read both ways.
std::vector<std::string> read_id_list(std::string_view option_name,
                                      const std::vector<std::string>& values,
                                      const data::IdMap& known);

// The IDs of a file that has one a line, each once. One may be quoted as in CSV. A first line such
// as "item_id" is a header, unless it is known.
std::vector<std::string> read_id_file(const std::filesystem::path& path, data::Role role,
                                      const std::function<bool(std::string_view)>& is_known);

}  // namespace hastu::cli
