// JSON as a table, with RapidJSON. A row is an object, on a line of its own or in an array. Each
// field is a column, however deep it lies: in {"events": [{"item": 7}, {"item": 8}]} the column
// "events.item" has the list [7, 8].
#include <fmt/format.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/text.h"
#include "data/columns/formats.h"

namespace hastu::data {
namespace {

constexpr size_t kLongestRecord = 64 << 20;  // bytes
constexpr size_t kJsonBlockBytes = 1 << 19;

// RapidJSON's handler, which builds a record. Its strings stay in the text that is parsed.
// NOLINTBEGIN(*-identifier-naming, *-shadowing-base-method): the library calls these by name
class RecordBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, RecordBuilder> {
 public:
  void start(Arena& arena) {
    arena_ = &arena;
    stack_.clear();
    depth_ = 0;
  }
  // Names and values in turn, until the next start().
  std::span<const Value> members() const { return stack_; }

  bool Null() { return push({}); }
  bool Bool(bool value) { return push(Value::of_text(value ? "true" : "false")); }
  bool String(const char* text, unsigned size, bool /*copy*/) {
    return push(Value::of_text({text, size}));
  }

  // A whole number that is too long for 64 bits stays text, and so keeps its digits.
  bool RawNumber(const char* start, unsigned size, bool /*copy*/) {
    const std::string_view text(start, size);
    if (const auto integer = parse_as<int64_t>(text)) return push(Value::of_integer(*integer));
    const auto real =
        text.find_first_not_of("-0123456789") == text.npos ? std::nullopt : parse_as<double>(text);
    return push(real ? Value::of_real(*real) : Value::of_text(text));
  }

  bool StartObject() { return ++depth_ <= kDeepestNesting; }
  bool StartArray() { return ++depth_ <= kDeepestNesting; }
  bool EndObject(unsigned members) {
    return --depth_ == 0 || gather(2 * size_t{members}, Value::Type::kRecord);
  }
  bool EndArray(unsigned items) {
    --depth_;
    return items <= kLongestList && gather(items, Value::Type::kList);
  }

 private:
  bool push(Value value) {
    stack_.push_back(value);
    return true;
  }

  bool gather(size_t count, Value::Type type) {
    const std::span<const Value> items = arena_->copy_values(std::span(stack_).last(count));
    stack_.resize(stack_.size() - count);
    return push(Value::of_list(items, type));
  }

  Arena* arena_ = nullptr;
  std::vector<Value> stack_;
  int depth_ = 0;
};
// NOLINTEND(*-identifier-naming, *-shadowing-base-method)

using FieldPath = std::vector<std::string>;  // the keys from a record down to a column

Value value_in(std::span<const Value> members, std::span<const std::string> path, Arena& arena);

Value value_under(const Value& value, std::span<const std::string> path, Arena& arena) {
  if (value.is(Value::Type::kRecord))
    return path.empty() ? Value() : value_in(value.items(), path, arena);
  if (!value.is_list()) return path.empty() ? value : Value();
  const std::span<Value> items = arena.values(value.items().size());
  for (size_t index = 0; index < items.size(); ++index) {
    items[index] = value_under(value.items()[index], path, arena);
  }
  return Value::of_list(items);
}

// Of a repeated key the last value counts, as in other programs.
Value value_in(std::span<const Value> members, std::span<const std::string> path, Arena& arena) {
  for (size_t index = members.size(); index > 0; index -= 2) {
    if (members[index - 2].text() == path.front()) {
      return value_under(members[index - 1], path.subspan(1), arena);
    }
  }
  return {};
}

// pandas writes a whole frame as one object by default: {"user": {"0": 5, "1": 6}, "item": {...}}.
// That becomes a list for each column.
std::span<const Value> without_row_labels(std::span<const Value> members, Arena& arena) {
  if (members.size() < 4) return members;
  for (size_t index = 1; index < members.size(); index += 2) {
    if (!members[index].is(Value::Type::kRecord)) return members;
    const std::span<const Value> cells = members[index].items();
    if (cells.size() != members[1].items().size()) return members;
    for (size_t cell = 0; cell < cells.size(); cell += 2) {
      const std::string_view label = cells[cell].text();
      if (!parse_as<int64_t>(label) || label != members[1].items()[cell].text()) return members;
    }
  }
  const std::span<Value> columns = arena.values(members.size());
  for (size_t index = 0; index < members.size(); index += 2) {
    const std::span<const Value> cells = members[index + 1].items();
    const std::span<Value> values = arena.values(cells.size() / 2);
    for (size_t row = 0; row < values.size(); ++row) values[row] = cells[2 * row + 1];
    columns[index] = members[index];
    columns[index + 1] = Value::of_list(values);
  }
  return columns;
}

class JsonTable : public Table {
 public:
  JsonTable(std::unique_ptr<LogFile> file, bool finds_all_fields) : file_(std::move(file)) {
    name = file_->name();
    read_more();
    const size_t first = text_.find_first_not_of(" \t\r\n");
    const bool is_array = first != text_.npos && text_[first] == '[';
    format = is_array ? "a JSON array" : "JSON Lines";
    if (finds_all_fields) find_all_columns();
    take_first_records();
  }

  void start(const Selection& selection) override { columns_ = selection.columns; }

  Batch read() override {
    Batch batch = new_batch(paths_.size(), columns_, name + ':');
    parse_block(batch.arena, [&](std::span<const Value> members, int64_t line) {
      add_row(members, line, batch);
      return true;
    });
    text_.erase(0, cursor_.offset);
    cursor_.offset = 0;
    return batch;
  }

 private:
  // Where parsing stands in text_, which is never within a record.
  struct Cursor {
    enum class After { kNothing, kBracket, kRecord, kComma };  // kNothing outside an array

    size_t offset = 0;
    int64_t line = 1;
    After after = After::kNothing;
  };

  void find_all_columns() {
    FieldPath path;
    const auto look = [&](std::span<const Value> members, int64_t /*line*/) {
      find_columns(Value::of_list(members, Value::Type::kRecord), path);
      return true;
    };
    for (Arena arena; parse_block(arena, look);) arena = {};
    cursor_ = {};
  }

  void take_first_records() {
    Batch batch;
    std::vector<std::pair<std::span<const Value>, int64_t>> records;
    const auto keep = [&](std::span<const Value> members, int64_t line) {
      records.emplace_back(batch.arena.copy_values(members), line);
      return records.size() < kSampleRows;
    };
    while (records.size() < kSampleRows && cursor_.offset < Batch::kBytes &&
           parse_block(batch.arena, keep)) {
    }
    cursor_ = {};

    FieldPath path;
    for (const auto& [members, line] : records) {
      find_columns(Value::of_list(members, Value::Type::kRecord), path);
    }
    if (records.empty()) return;
    Fields names;
    for (const FieldPath& each : paths_) names.push_back(join(each, "."));
    batch.columns.resize(paths_.size());
    columns_.resize(paths_.size());
    std::iota(columns_.begin(), columns_.end(), 0);
    for (const auto& [members, line] : records) {
      if (!batch.is_full() || batch.size() == 0) add_row(members, line, batch);
    }
    set_sample(std::move(names), batch);
  }

  void find_columns(const Value& value, FieldPath& path) {
    if (value.is_list()) {
      for (const Value& item : value.items()) find_columns(item, path);
    } else if (value.is(Value::Type::kRecord)) {
      for (size_t index = 0; index < value.items().size(); index += 2) {
        path.emplace_back(value.items()[index].text());
        find_columns(value.items()[index + 1], path);
        path.pop_back();
      }
    } else if (known_.insert(path).second) {
      paths_.push_back(path);
      if (paths_.size() <= kMostColumns) return;
      throw InputError(
          "{} has more than {} fields; each row has to be an object with the same few keys", name,
          kMostColumns);
    }
  }

  void add_row(std::span<const Value> members, int64_t line, Batch& batch) const {
    batch.numbers.push_back(line);
    for (const size_t column : columns_) {
      batch.columns[column].push_back(value_in(members, paths_[column], batch.arena));
    }
  }

  // Gives `take` the whole records from the cursor on, and at least one, until it returns false.
  // False at the end. RapidJSON overwrites what it parses, so it gets a copy, and a record that is
  // cut off by the end of the text is parsed again once there is more.
  template <class Take>
  bool parse_block(Arena& arena, Take take) {
    for (;; read_more()) {
      const size_t start = cursor_.offset;
      const auto copy = std::make_shared<std::string>(text_, start);
      bool has_taken = false;
      for (bool wants_more = true; wants_more && skip_to_record(); has_taken = true) {
        rapidjson::InsituStringStream stream(copy->data() + (cursor_.offset - start));
        builder_.start(arena);
        if (!reader_.Parse<kFlags>(stream, builder_)) {
          if (!has_taken) check_is_cut_off();
          break;
        }
        wants_more = take(without_row_labels(builder_.members(), arena), cursor_.line);
        advance(stream.Tell());
        if (cursor_.after != Cursor::After::kNothing) cursor_.after = Cursor::After::kRecord;
      }
      if (has_taken) {
        arena.hold(copy);
        return true;
      }
      if (!exhausted_) continue;
      if (cursor_.after != Cursor::After::kNothing)
        fail("the array is not closed, so the file is truncated");
      return false;
    }
  }

  // Passes what lies between records. False at the end of the text.
  bool skip_to_record() {
    using After = Cursor::After;
    for (After& after = cursor_.after; cursor_.offset < text_.size(); ++cursor_.offset) {
      const char c = text_[cursor_.offset];
      if (c == '{' && after != After::kRecord) return true;
      if (c == '\n') {
        ++cursor_.line;
      } else if (c == '[' && after == After::kNothing) {
        after = After::kBracket;
      } else if (c == ',' && after == After::kRecord) {
        after = After::kComma;
      } else if (c == ']' && (after == After::kBracket || after == After::kRecord)) {
        after = After::kNothing;
      } else if (c != ' ' && c != '\t' && c != '\r') {
        fail(fmt::format(
            "expected {}, but found {}",
            after == After::kRecord ? "a comma" : "an object such as {\"user\": 1, \"item\": 2}",
            cite(before(std::string_view(text_).substr(cursor_.offset), "\r\n"))));
      }
    }
    return false;
  }

  void advance(size_t bytes) {
    const std::string_view passed = std::string_view(text_).substr(cursor_.offset, bytes);
    for (size_t at = passed.find('\n'); at != passed.npos; at = passed.find('\n', at + 1))
      ++cursor_.line;
    cursor_.offset += bytes;
  }

  // Throws unless more text could mend the record that failed.
  void check_is_cut_off() {
    // An error is reported where its token begins, which may be this far before the cut.
    constexpr size_t kLongestToken = 400;
    const size_t rest = text_.size() - cursor_.offset;
    if (reader_.GetParseErrorCode() == rapidjson::kParseErrorTermination) {
      fail(fmt::format("the record nests more than {} deep, or has a list of more than {} values",
                       kDeepestNesting, kLongestList));
    }
    if (exhausted_ || reader_.GetErrorOffset() + kLongestToken < rest) {
      const bool is_at_end = reader_.GetErrorOffset() >= rest;
      if (!is_at_end) advance(reader_.GetErrorOffset());
      fail(is_at_end ? "the record is not closed, so the file is truncated"
                     : fmt::format("this is not JSON: {}",
                                   GetParseError_En(reader_.GetParseErrorCode())));
    }
    if (rest >= kLongestRecord) {
      fail(fmt::format("the record is longer than {} MiB; save the log with one record a line",
                       kLongestRecord >> 20));
    }
  }

  // A long record is parsed anew after each call, so the text doubles.
  void read_more() {
    size_t size = text_.size();
    const size_t unparsed = size - cursor_.offset;
    text_.resize(size + std::min(std::max(kJsonBlockBytes, unparsed), kLongestRecord - unparsed));
    while (!exhausted_ && size < text_.size()) {
      const size_t count = file_->read(std::span(text_).subspan(size));
      exhausted_ = count == 0;
      size += count;
    }
    text_.resize(size);
  }

  [[noreturn]] void fail(const std::string& problem) const {
    throw InputError("{}:{}: {}", name, cursor_.line, problem);
  }

  // Python writes NaN for a missing number.
  static constexpr unsigned kFlags =
      rapidjson::kParseInsituFlag | rapidjson::kParseStopWhenDoneFlag |
      rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag;

  std::unique_ptr<LogFile> file_;
  std::string text_;
  bool exhausted_ = false;
  Cursor cursor_;
  rapidjson::Reader reader_;
  RecordBuilder builder_;
  std::vector<FieldPath> paths_;  // of each column
  std::set<FieldPath> known_;     // the same
  std::vector<size_t> columns_;
};

}  // namespace

std::unique_ptr<Table> open_json(std::unique_ptr<LogFile> file, bool finds_all_fields) {
  return std::make_unique<JsonTable>(std::move(file), finds_all_fields);
}

}  // namespace hastu::data
