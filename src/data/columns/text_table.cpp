// CSV and its kin as a table: every value is text, and points into the row reader's buffers.
#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "data/columns/formats.h"

namespace hastu::data {
namespace {

// A row of NVIDIA's processed_seqs.csv has all of a user's events, in a dozen lists.
constexpr size_t kLongestNamedSetRow = 64 << 20;

// Whether two fields could be of one column.
bool look_alike(std::string_view ours, std::string_view theirs) {
  if (ours.empty() || theirs.empty()) return false;
  if (std::ranges::all_of(ours, is_digit)) return std::ranges::all_of(theirs, is_digit);
  return is_digit(ours[0]) == is_digit(theirs[0]) && contains(ours, " ") == contains(theirs, " ");
}

template <class Call>
auto advising_on_quotes(Call call) {
  try {
    return call();
  } catch (const OpenQuote& error) {
    throw InputError("{}; if the file has no quoting, pass {}", error.message(),
                     option("quotes", "none"));
  }
}

class TextTable : public Table {
 public:
  TextTable(std::unique_ptr<LogFile> file, const ReadOptions& options, const ColumnRequest& request,
            Questions& questions)
      : file_(std::move(file)),
        quotes_(options.quotes),
        longest_row_(request.set != nullptr ? kLongestNamedSetRow : RowReader::kLongestRow),
        questions_(questions) {
    name = file_->name();
    if (file_->is_blank()) return;
    sample = advising_on_quotes([&] { return take_sample(name, file_->head(), request, quotes_); });
    format = fmt::format("{}-separated", sample.separator.name);
  }

  void start(const Selection& selection) override {
    selection_ = selection;
    rows_.emplace(
        name, [this](std::span<char> buffer) { return file_->read(buffer); }, sample.separator,
        longest_row_);
    if (quotes_ == Quotes::kNone) rows_->take_quotes_as_text();
    const size_t skipped = sample.title_rows + (selection.skips_first_row ? 1 : 0);
    for (size_t row = 0; row < skipped; ++row) rows_->next();
  }

  Batch read() override {
    return advising_on_quotes([&] { return read_rows(); });
  }

 private:
  Batch read_rows() {
    Batch batch = new_batch(selection_.most_fields, selection_.columns, name + ':');
    const void* held = nullptr;
    for (size_t held_bytes = 0; batch.size() < Batch::kRows && held_bytes < Batch::kBytes;) {
      const Row row = rows_->next();
      if (row.empty()) break;
      if (rows_->buffer().get() != held) {
        held = rows_->buffer().get();
        if (batch.size() > 0) held_bytes += rows_->buffer()->size();
        batch.arena.hold(rows_->buffer());
      }
      if (rows_->multiline_rows() != multiline_rows) check_quote(row);
      batch.numbers.push_back(rows_->line());
      if (selection_.rows_are_histories) {
        add_history(row, batch);
        continue;
      }
      if (row.size() != selection_.most_fields) check_width(row);
      for (const size_t column : selection_.columns) {
        batch.columns[column].emplace_back(row[column].data(), row[column].size());
      }
    }
    return batch;
  }

  static void add_history(Row row, Batch& batch) {
    while (row.size() > 1 && row.back().empty()) row = row.first(row.size() - 1);
    const std::span<Value> items = batch.arena.values(row.size() - 1);
    for (size_t index = 0; index < items.size(); ++index)
      items[index] = Value::of_text(row[index + 1]);
    batch.columns[0].push_back(Value::of_text(row[0]));
    batch.columns[1].push_back(Value::of_list(items));
  }

  void check_width(Row row) const {
    const size_t most = selection_.most_fields;
    size_t width = row.size();
    while (width > most && row[width - 1].empty()) --width;
    if (width >= selection_.fewest_fields && width <= most) return;
    Message problem =
        fmt::format("{}, but the {} has {}",
                    row.size() == 1 ? fmt::format("the row {} has 1 field", cite(row[0]))
                                    : fmt::format("the row has {} fields", row.size()),
                    selection_.skips_first_row ? "header" : "first row", most);
    if (width > most) problem += "; a value with the separator in it needs quotes";
    if (!selection_.skips_first_row) {
      problem +=
          Message("; if a row is a user and all of their items, pass {}", option("lists", "rows"));
    }
    rows_->fail(problem);
  }

  // In a file without quoting, a title that starts with a quote swallows the rows up to one that
  // ends with a quote. Then the lines within the field look like the row itself.
  void check_quote(Row row) {
    multiline_rows = rows_->multiline_rows();
    if (quotes_ != Quotes::kAuto || questions_.has("quotes")) return;
    const std::string separator(sample.separator.text);
    const std::string text = join({row.begin(), row.end()}, separator);
    const std::vector<std::string_view> lines = split(text, contains(text, "\n") ? '\n' : '\r');
    const auto is_row = [&](std::string_view line) {
      std::vector<std::string_view> fields;
      for (size_t start = 0; start <= line.size();
           start += fields.back().size() + separator.size()) {
        fields.push_back(line.substr(start, line.find(separator, start) - start));
      }
      return fields.size() == selection_.most_fields &&
             std::ranges::all_of(selection_.columns, [&](size_t column) {
               return column < row.size() && look_alike(before(row[column], separator + "\r\n"),
                                                        before(fields[column], "\r"));
             });
    };
    if (lines.size() < 2 || !is_row(lines[0]) || !is_row(lines[1]) || !is_row(lines.back())) return;
    questions_.doubt(
        "quotes",
        Message("{}: a quote is not closed in its row, and takes in {} more lines that look like "
                "rows; pass {} if quotes are text here, or {} if that is one field",
                rows_->place(), lines.size() - 1, option("quotes", "none"),
                option("quotes", "csv")));
  }

  std::unique_ptr<LogFile> file_;
  Quotes quotes_;
  size_t longest_row_;
  Questions& questions_;
  Selection selection_;
  std::optional<RowReader> rows_;
};

}  // namespace

std::unique_ptr<Table> open_text(std::unique_ptr<LogFile> file, const ReadOptions& options,
                                 const ColumnRequest& request, Questions& questions) {
  return std::make_unique<TextTable>(std::move(file), options, request, questions);
}

}  // namespace hastu::data
