#include "data/items/attribute_reader.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "data/columns/formats.h"
#include "data/columns/log_paths.h"
#include "data/columns/transcoder.h"
#include "data/items/table_layout.h"
#include "data/log/id_column.h"
#include "data/log/log_checks.h"
#include "data/placeholders.h"

namespace hastu::data {
namespace {

class AttributeReader {
 public:
  explicit AttributeReader(const AttributeOptions& options)
      : options_(options), request_(options), ids_(options.reading) {}

  void read(const std::filesystem::path& path, bool is_part) {
    ColumnRequest wanted{.table_of = options_.role};
    (options_.role == Role::kUser ? wanted.user : wanted.item) = request_.id;
    std::unique_ptr<Table> table = open_table(path, options_.reading, wanted, questions_);
    if (table->sample.rows.empty()) return;
    if (is_part && table->sample.header == HeaderRow::kYes) {
      table = with_partitions(std::move(table), path);
    }
    const TableLayout layout = choose_table_layout(*table, request_, options_);
    table->start(layout.selection);
    for (Batch rows = table->read(); rows.size() > 0; rows = table->read()) add(rows, layout);
  }

  AttributeTable finish(const std::string& name) {
    if (ids_.ids.size() == 0) throw InputError("{} has no rows", name);
    check_ids(ids_, options_.role, options_.reading, questions_);
    for (const Cells& cells : cells_) check_text(cells);
    questions_.raise();
    check_meets_known(name);
    check_ids_are_no_floats(name);

    const std::vector<int32_t> first_rows = rows_of_ids();
    AttributeTable table{.ids = std::move(ids_.ids)};
    for (size_t index = 0; index < cells_.size(); ++index) {
      hints_[index].place = [this](int32_t row) { return place(row); };
      Attribute column = typed(std::exchange(cells_[index], Cells("")), hints_[index]);
      if (first_rows.size() < row_ids_.size()) {
        Attribute once{.name = column.name, .type = column.type};
        for (const int32_t row : first_rows) once.add_row(column, row);
        column = std::move(once);
      }
      table.columns.push_back(std::move(column));
    }
    return table;
  }

 private:
  struct Part {
    int32_t first_row;
    std::string place_prefix;
  };

  void add(Batch& rows, const TableLayout& layout) {
    drop_rows_without_id(rows, layout);
    const auto first_row = static_cast<int32_t>(row_ids_.size());
    if (parts_.empty() || parts_.back().place_prefix != rows.place_prefix) {
      parts_.push_back({first_row, rows.place_prefix});
    }
    std::ranges::copy(ids_.add(rows, layout.id), std::back_inserter(row_ids_));
    lines_.insert(lines_.end(), rows.numbers.begin(), rows.numbers.end());
    for (const TableLayout::Column& column : layout.columns) {
      Cells& cells = cells_of(column);
      pad(cells, first_row);
      for (const Value& cell : rows.columns[column.index]) cells.add(cell, rows.arena);
    }
    for (Cells& cells : cells_) pad(cells, std::ssize(row_ids_));
  }

  // The parts of a table need not all have every column.
  static void pad(Cells& cells, int64_t rows) {
    for (Arena arena; cells.size() < rows;) cells.add({}, arena);
  }

  Cells& cells_of(const TableLayout::Column& column) {
    const int32_t index = names_.add(column.name);
    if (index == std::ssize(cells_)) {
      cells_.emplace_back(column.name);
      hints_.push_back(column.hints);
    }
    return cells_[index];
  }

  void drop_rows_without_id(Batch& rows, const TableLayout& layout) const {
    size_t kept = 0;
    for (size_t row = 0; row < rows.size(); ++row) {
      if (!has_id(rows, row, layout)) continue;
      rows.numbers[kept] = rows.numbers[row];
      for (const size_t column : layout.selection.columns) {
        rows.columns[column][kept] = rows.columns[column][row];
      }
      ++kept;
    }
    rows.numbers.resize(kept);
    for (const size_t column : layout.selection.columns) rows.columns[column].resize(kept);
  }

  bool has_id(const Batch& rows, size_t row, const TableLayout& layout) const {
    const Value& id = rows.columns[layout.id][row];
    if (id.is_list()) {
      throw InputError("{}: the ID is a list; a table has a row for each {}", rows.place(row),
                       name_of(options_.role));
    }
    const Missing missing = options_.reading.missing;
    const std::string_view text = id.is(Value::Type::kText) ? id.text() : "";
    if (!text.empty() && text == layout.id_name) {
      throw InputError("{}: this row is a header, which belongs on the first line only",
                       rows.place(row));
    }
    const bool is_totals = row + 1 == rows.size() && is_total(text);
    const bool is_word = missing != Missing::kKeep && (is_totals || is_placeholder(text));
    if (!id.is_empty() && !is_word) return true;
    const auto is_empty = [&](size_t column) { return rows.columns[column][row].is_empty(); };
    if (missing == Missing::kSkip || std::ranges::all_of(layout.selection.columns, is_empty)) {
      return false;
    }
    throw InputError("{}: the {} ID is {}; {} leaves such rows out", rows.place(row),
                     name_of(options_.role), is_word ? cite(text) : "missing",
                     option("missing", "skip"));
  }

  std::string place(int32_t row) const {
    const auto after = std::ranges::upper_bound(parts_, row, {}, &Part::first_row);
    return std::prev(after)->place_prefix + std::to_string(lines_[row]);
  }

  void check_text(const Cells& cells) {
    const Attribute& texts = cells.texts;
    if (!is_utf8(texts.name)) ask_for_encoding(place(0), texts.name, questions_);
    int32_t checked = 0;  // values are numbered in the order of their first rows
    for (int32_t row = 0; row < cells.size() && !questions_.has("encoding"); ++row) {
      for (const int32_t value : texts.of_row(texts.entries, row)) {
        if (value < checked) continue;
        ++checked;
        if (!is_utf8(texts.values[value])) {
          ask_for_encoding(place(row), texts.values[value], questions_);
        }
      }
    }
  }

  // A newer table may well have new rows alone.
  void check_meets_known(const std::string& name) const {
    const IdMap* known = options_.known;
    if (known == nullptr || known->size() == 0 || options_.older != nullptr) return;
    for (int32_t id = 0; id < ids_.ids.size(); ++id) {
      if (known->find(ids_.ids[id])) return;
    }
    throw InputError(
        "{} has none of the log's {}s: its IDs are such as {}, and the log's such as {}. If "
        "another column has them, name it with {}",
        name, name_of(options_.role), cite(ids_.ids[0]), cite((*known)[0]),
        option(request_.option_name, "id=COLUMN"));
  }

  // A gap makes a data frame write 7 as 7.0, which would pass for a new ID.
  void check_ids_are_no_floats(const std::string& name) const {
    const IdMap* known = options_.known;
    if (known == nullptr || options_.reading.ids == Ids::kKeep) return;
    for (int32_t index = 0; index < ids_.ids.size(); ++index) {
      const std::string_view id = ids_.ids[index];
      if (!id.ends_with(".0") || known->find(id) || !known->find(id.substr(0, id.size() - 2)))
        continue;
      throw InputError("{} has the ID {}, and the log has {}; save the IDs as whole numbers", name,
                       cite(id), cite(id.substr(0, id.size() - 2)));
    }
  }

  // The first row of each ID. Throws if a later row of that ID differs from it.
  std::vector<int32_t> rows_of_ids() const {
    std::vector<int32_t> first_rows;
    for (int32_t row = 0; row < std::ssize(row_ids_); ++row) {
      const int32_t id = row_ids_[row];
      if (id == std::ssize(first_rows)) first_rows.push_back(row);
      for (const Cells& cells : cells_) {
        if (row == first_rows[id] || cells.are_same(row, first_rows[id])) continue;
        throw InputError(
            "{}: the {} {} also has a row at {}, which differs in column {}; keep one row for each "
            "ID, or name the column of IDs with {}",
            place(row), name_of(options_.role), cite(ids_.ids[id]), place(first_rows[id]),
            cite(cells.texts.name), option(request_.option_name, "id=COLUMN"));
      }
    }
    return first_rows;
  }

  const AttributeOptions& options_;
  TypeRequest request_;
  Questions questions_;

  IdColumn ids_;
  std::vector<int32_t> row_ids_;  // [rows]
  std::vector<int64_t> lines_;    // [rows]
  std::vector<Part> parts_;

  IdMap names_;  // of the columns
  std::vector<Cells> cells_;
  std::vector<ColumnHints> hints_;
};

}  // namespace

AttributeTable read_attributes(const std::filesystem::path& path, const AttributeOptions& options) {
  AttributeReader reader(options);
  for (const std::filesystem::path& file : find_log_files({&path, 1}).files) {
    reader.read(file, file != path);
  }
  return reader.finish(path.string());
}

}  // namespace hastu::data
