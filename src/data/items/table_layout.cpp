#include "data/items/table_layout.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "core/error.h"
#include "core/text.h"
#include "data/columns/scanner.h"
#include "data/log/header.h"

namespace hastu::data {
namespace {

// MovieLens's movies.dat and users.dat have no header.
Fields movielens_names(const Sample& sample, Role role) {
  const Fields names = role == Role::kItem ? Fields{"id", "title", "genres"}
                                           : Fields{"id", "gender", "age", "occupation", "zip"};
  const bool fits = sample.separator.text == "::" && sample.rows.front().size() == names.size();
  return fits ? names : Fields();
}

class LayoutChooser {
 public:
  LayoutChooser(const Table& table, const TypeRequest& request, const AttributeOptions& options)
      : sample_(table.sample),
        first_(table.sample.rows.front()),
        request_(request),
        options_(options),
        header_{table.name, first_},
        rows_(std::span(sample_.rows).subspan(1)) {}

  TableLayout run() {
    if (first_.size() > kMostColumns) {
      header_.fail(Message("it has more than {} columns", kMostColumns));
    }
    TableLayout layout;
    const HeaderRow said = sample_.header != HeaderRow::kAuto ? sample_.header : request_.header;
    const bool is_numbered = said != HeaderRow::kNo && first_.size() > 1 && first_[0] == "0" &&
                             first_[1] == "1" && first_.back() == std::to_string(first_.size() - 1);
    header_.has_names =
        !is_numbered && (said == HeaderRow::kAuto ? has_header() : said == HeaderRow::kYes);
    layout.selection.skips_first_row = header_.has_names || is_numbered;
    if (!layout.selection.skips_first_row) {
      rows_ = sample_.rows;
      usual_names_ = movielens_names(sample_, options_.role);
      if (!usual_names_.empty()) header_ = {header_.file_name, usual_names_, true};
    }

    layout.id = request_.id.empty() ? find_id() : require(request_.id);
    if (layout.selection.skips_first_row && !is_numbered) layout.id_name = first_[layout.id];
    choose_columns(layout);
    std::vector<size_t>& used = layout.selection.columns;
    used = {layout.id};
    for (const TableLayout::Column& column : layout.columns) used.push_back(column.index);
    std::ranges::sort(used);
    layout.selection.fewest_fields = used.back() + 1;
    layout.selection.most_fields = first_.size();
    return layout;
  }

 private:
  template <class Test>
  int64_t count(size_t column, Test test) const {
    return std::ranges::count_if(
        rows_, [&](const Fields& row) { return column < row.size() && test(row[column]); });
  }

  bool is_known(std::string_view id) const {
    return (options_.known != nullptr && options_.known->find(id)) ||
           (options_.older != nullptr && options_.older->ids.find(id));
  }

  bool has_header() const {
    const auto is_number = [](const std::string& text) { return parse_finite(text).has_value(); };
    const auto is_id_name = [&](const std::string& name) {
      return plain_name(name).ends_with("id") &&
             (plain_name(name) == "id" || usual_name_rank(options_.role, name));
    };
    if (std::ranges::any_of(first_, is_id_name) || usual_name_rank(options_.role, first_[0])) {
      return true;
    }
    if (!request_.id.empty() && !column_number(request_.id)) return true;
    if (std::ranges::any_of(first_, is_number) || is_known(first_[0])) return false;
    for (size_t column = 0; column < first_.size() && !rows_.empty(); ++column) {
      const std::string& name = first_[column];
      if (!has_digit(name) && count(column, has_digit) == std::ssize(rows_)) return true;
    }
    for (size_t column = 0; column < first_.size(); ++column) {
      const std::string& name = first_[column];
      if (!name.empty() &&
          count(column, [&](const std::string& text) { return text == name; }) > 0) {
        return false;
      }
    }
    return !has_digit(first_[0]);
  }

  size_t require(const std::string& wanted) const {
    if (const std::optional<size_t> index = header_.find(options_.role, wanted)) return *index;
    header_.fail(Message("{} names {}, which is no column. {}", option(request_.option_name),
                         cite(wanted), header_.contents()));
  }

  // As pandas and R write the index of a frame.
  bool numbers_the_rows(size_t column) const {
    const std::string& name = first_[column];
    if (!header_.has_names || rows_.empty() ||
        !(name.empty() || name == "Unnamed: 0" || name == "__index_level_0__")) {
      return false;
    }
    return count(column, [](const std::string& text) { return parse_as<int64_t>(text); }) ==
           std::ssize(rows_);
  }

  bool seldom_repeats(size_t column) const {
    std::set<std::string_view> distinct;
    count(column, [&](const std::string& text) { return distinct.insert(text).second; });
    return 2 * distinct.size() > rows_.size();
  }

  // Of the columns with a usual name, and the first, the one whose values are most like IDs.
  size_t find_id() const {
    std::vector<size_t> candidates;
    if (header_.has_names) {
      candidates = header_.named_columns(options_.role);
      const auto is_best = [&](size_t column) {
        return plain_name(header_.fields[column]).starts_with(name_of(options_.role));
      };
      if (const std::optional<size_t> bare = header_.find_name("id")) {
        candidates.insert(std::ranges::find_if_not(candidates, is_best), *bare);
      }
    }
    if (first_.size() > 1 && numbers_the_rows(0)) candidates.push_back(1);
    candidates.push_back(0);
    if (options_.older != nullptr) {  // its IDs may all be new, but its other columns are not
      for (size_t column = 1; column < first_.size(); ++column) candidates.push_back(column);
      return std::ranges::max(candidates, {}, [&](size_t column) {
        return !header_.has_names || column_at(column).hints.older == nullptr;
      });
    }
    const auto is_known_id = [&](const std::string& id) { return is_known(id); };
    return std::ranges::max(candidates, {}, [&](size_t column) {
      return std::tuple(seldom_repeats(column), count(column, is_known_id) > 0);
    });
  }

  void choose_columns(TableLayout& layout) const {
    std::vector<const TypeRequest::Column*> requested(first_.size());
    for (const TypeRequest::Column& column : request_.columns) {
      requested[require(column.name)] = &column;
    }
    for (size_t index = 0; index < first_.size(); ++index) {
      if (index == layout.id || (requested[index] != nullptr && !requested[index]->type)) continue;
      const auto is_filled = [](const std::string& text) { return !text.empty(); };
      const bool is_blank = first_[index].empty() && count(index, is_filled) == 0;
      if (requested[index] == nullptr && (is_blank || numbers_the_rows(index))) continue;

      TableLayout::Column column = column_at(index);
      if (requested[index] != nullptr) column.hints.type = requested[index]->type;
      if (std::ranges::count(layout.columns, column.name, &TableLayout::Column::name) > 0) {
        header_.fail(Message("several columns are named {}; rename one, or leave it out with {}",
                             cite(column.name),
                             option(request_.option_name, std::to_string(index + 1) + "=skip")));
      }
      layout.columns.push_back(std::move(column));
    }
  }

  TableLayout::Column column_at(size_t index) const {
    TableLayout::Column column{.index = index,
                               .hints = {.is_named = header_.has_names,
                                         .prefers_decimal_comma = sample_.separator.text == ";",
                                         .time_format = options_.reading.time_format,
                                         .missing = options_.reading.missing,
                                         .types_option = request_.option_name}};
    std::string& name = column.name;
    if (header_.has_names) name = trim(header_.fields[index]);
    // RecBole's header declares each type.
    for (const std::string_view type : {":token", ":float", ":token_seq", ":float_seq"}) {
      if (!name.ends_with(type)) continue;
      name.resize(name.size() - type.size());
      if (type == ":token_seq") column.hints.delimiter = ' ';
    }
    if (name.empty()) name = "column" + std::to_string(index + 1);
    if (options_.older == nullptr) return column;

    const std::vector<Attribute>& older = options_.older->columns;
    const auto is_twin = [&](const Attribute& other) {
      return plain_name(other.name) == plain_name(name);
    };
    column.hints.older = options_.older->find(name);
    if (column.hints.older == nullptr && std::ranges::count_if(older, is_twin) == 1) {
      column.hints.older = &*std::ranges::find_if(older, is_twin);
      name = column.hints.older->name;
    }
    return column;
  }

  const Sample& sample_;
  const Fields& first_;
  const TypeRequest& request_;
  const AttributeOptions& options_;
  Header header_;
  Fields usual_names_;
  std::span<const Fields> rows_;  // below the header
};

}  // namespace

TypeRequest::TypeRequest(const AttributeOptions& options)
    : option_name(std::string(name_of(options.role)) + "_types") {
  for (const std::string_view pair : split(options.types, ',')) {
    const size_t equals = pair.rfind('=');
    const std::string name(trim(pair.substr(0, equals)));
    const std::string_view value = equals == pair.npos ? "" : trim(pair.substr(equals + 1));
    const std::optional<AttributeType> type = choice_named<AttributeType>(lower_case(value));
    if (!name.empty() && (type || value == "skip")) {
      columns.push_back({name, type});
    } else if (name == "header" && choice_named<HeaderRow>(value)) {
      header = *choice_named<HeaderRow>(value);
    } else if (name == "id" && !value.empty()) {
      id = value;
    } else {
      throw InputError(
          "{} takes id=COLUMN, header=yes or no, and COLUMN=TYPE, where a type is one of {} and "
          "skip; not {}",
          option(option_name), list_of(kChoiceNames<AttributeType>), cite(pair));
    }
  }
}

TableLayout choose_table_layout(const Table& table, const TypeRequest& request,
                                const AttributeOptions& options) {
  return LayoutChooser(table, request, options).run();
}

}  // namespace hastu::data
