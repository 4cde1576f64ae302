#include "cli/id_list.h"

#include <algorithm>
#include <optional>

#include "core/error.h"
#include "core/text.h"
#include "data/columns/log_file.h"
#include "data/columns/row_reader.h"

namespace hastu::cli {
namespace {

// Takes a quoted ID off the front of `rest`. Nothing if its quotes do not end at a comma or the
// end.
std::optional<std::string> take_quoted(std::string_view& rest) {
  std::string id;
  while (true) {
    const size_t quote = rest.find('"', 1);
    if (quote == std::string_view::npos) return std::nullopt;
    id += rest.substr(1, quote - 1);
    rest.remove_prefix(quote + 1);
    if (rest.empty() || rest.front() == ',') return id;
    if (rest.front() != '"') return std::nullopt;
    id += '"';
  }
}

std::optional<std::vector<std::string>> split_list(std::string_view rest) {
  std::vector<std::string> ids;
  while (!rest.empty()) {
    if (rest.front() == ',') {
      rest.remove_prefix(1);
    } else if (rest.front() != '"') {
      rest.remove_prefix(ids.emplace_back(before(rest, ",")).size());
    } else if (std::optional<std::string> id = take_quoted(rest)) {
      ids.push_back(*std::move(id));
    } else {
      return std::nullopt;
    }
  }
  return ids;
}

}  // namespace

std::vector<std::string> read_id_list(std::string_view option_name,
                                      const std::vector<std::string>& values,
                                      const data::IdMap& known) {
  const auto is_known = [&](const std::string& id) { return known.find(id).has_value(); };
  std::vector<std::string> ids;
  for (const std::string& value : values) {
    const std::optional<std::vector<std::string>> parts = split_list(value);
    if (is_known(value)) {
      if (parts && !parts->empty() && *parts != std::vector{value} &&
          std::ranges::all_of(*parts, is_known)) {
        throw InputError(
            "{} has {}, which is both an ID and a list of IDs; put each ID in double quotes, as in "
            "CSV: '\"a,b\"' or '\"a\",\"b\"'",
            option(option_name), cite(value));
      }
      ids.push_back(value);
    } else if (!parts) {
      throw InputError("{} has {}, with a quote that does not close before a comma or the end",
                       option(option_name), cite(value));
    } else if (parts->empty() || std::ranges::count(*parts, "") > 0) {
      throw InputError("{} has an empty ID", option(option_name));
    } else {
      ids.insert(ids.end(), parts->begin(), parts->end());
    }
  }
  return ids;
}

std::vector<std::string> read_id_file(const std::filesystem::path& path, data::Role role,
                                      const std::function<bool(std::string_view)>& is_known) {
  data::LogFile file(path);
  if (file.format() != data::LogFile::Format::kText) {
    throw InputError("{} has to be text, with an ID a line", file.name());
  }
  data::RowReader rows(file.name(), [&](std::span<char> buffer) { return file.read(buffer); },
                       {"\t", "tab"});
  data::IdMap seen;
  std::vector<std::string> ids;
  for (data::Row row = rows.next(); !row.empty(); row = rows.next()) {
    if (row.size() > 1 && !row[1].empty()) rows.fail("the line has a tab, and should be one ID");
    const bool is_name = data::usual_name_rank(role, row[0]) || data::plain_name(row[0]) == "id";
    if (rows.line() == 1 && is_name && !is_known(row[0])) continue;
    if (seen.add(row[0]) == std::ssize(ids)) ids.emplace_back(row[0]);
  }
  return ids;
}

}  // namespace hastu::cli
