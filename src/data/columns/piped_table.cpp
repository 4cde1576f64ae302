// The command's end of the pipe.
#include "data/columns/piped_table.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "data/columns/log_file.h"
#include "data/columns/table.h"

namespace hastu::data {
namespace {

using ValueType = Value::Type;

[[noreturn]] void refuse_piped_table(const std::string& name) {
  throw InputError("{}: the table is truncated or damaged", name);
}

struct FrameReader {
  const std::string& name;
  std::string_view rest;

  [[gnu::always_inline]] std::string_view take_bytes(size_t count) {
    if (count > rest.size()) refuse_piped_table(name);
    const std::string_view bytes(rest.data(), count);
    rest.remove_prefix(count);
    return bytes;
  }

  template <class Number>
  Number take() {
    Number number;
    std::memcpy(&number, take_bytes(sizeof number).data(), sizeof number);
    return number;
  }

  Value take_value(Arena& arena, int depth = 0) {
    const auto type = take<ValueType>();
    if (type == ValueType::kInteger) return Value::of_integer(take<int64_t>());
    if (type == ValueType::kText || type == ValueType::kBytes)
      return Value::of_text(take_bytes(take<uint32_t>()), type);
    return take_rare_value(type, arena, depth);
  }

  Value take_rare_value(ValueType type, Arena& arena, int depth) {
    if (type == ValueType::kNull) return {};
    if (type == ValueType::kTime) return Value::of_time(take<int64_t>(), 1'000'000);
    if (type == ValueType::kReal) {
      const auto real = take<double>();
      return Value::of_real(real,
                            std::min(take<Value::Precision>(), Value::Precision::kSpreadsheet));
    }
    const auto count = take<uint32_t>();
    if (type != ValueType::kList || depth > kDeepestNesting || count > rest.size())
      refuse_piped_table(name);
    const std::span<Value> items = arena.values(count);
    for (Value& item : items) item = take_value(arena, depth + 1);
    return Value::of_list(items);
  }
};

class PipedTable : public Table {
 public:
  explicit PipedTable(std::unique_ptr<LogFile> file) : file_(std::move(file)) {
    name = file_->name();
    format = "a table";
    read_bytes(kPipedTableMark.size());
    const std::shared_ptr<std::string> head = read_frame();
    FrameReader reader{name, *head};
    const bool has_names = reader.take<uint8_t>() != 0;
    Fields names;
    for (Arena arena; !reader.rest.empty();)
      names.emplace_back(spell(reader.take_value(arena), arena));
    columns_.resize(width_ = names.size());
    std::iota(columns_.begin(), columns_.end(), 0);

    frame_ = read_frame();
    Batch first = decode();
    set_sample(std::move(names), first);
    if (has_names) return;
    sample.rows.erase(sample.rows.begin());
    sample.header = HeaderRow::kNo;
  }

  void start(const Selection& selection) override { columns_ = selection.columns; }

  Batch read() override {
    Batch batch = decode();
    rows_read_ += std::ssize(batch.numbers);
    if (batch.size() > 0) frame_ = read_frame();
    return batch;
  }

 private:
  Batch decode() const {
    Batch batch = new_batch(width_, {}, name + ", row ");
    if (frame_->empty()) return batch;
    batch.arena.hold(frame_);
    FrameReader frame{name, *frame_};
    const auto rows = frame.take<uint64_t>();
    if (rows == 0 || rows > frame.rest.size()) refuse_piped_table(name);
    batch.numbers.resize(rows);
    std::iota(batch.numbers.begin(), batch.numbers.end(), rows_read_ + 1);
    for (size_t column = 0; column < width_; ++column) {
      FrameReader values{name, frame.take_bytes(frame.take<uint64_t>())};
      if (!std::ranges::binary_search(columns_, column)) continue;
      batch.columns[column].resize(rows);
      for (Value& value : batch.columns[column]) value = values.take_value(batch.arena);
    }
    return batch;
  }

  std::shared_ptr<std::string> read_frame() {
    const std::string size = read_bytes(sizeof(uint64_t));
    return std::make_shared<std::string>(read_bytes(FrameReader{name, size}.take<uint64_t>()));
  }

  // Memory grows with what arrives, and not with what is announced.
  std::string read_bytes(size_t count) {
    std::string bytes;
    for (size_t size = 0; size < count;) {
      if (size == bytes.size()) bytes.resize(std::min(count, 2 * size + Batch::kBytes));
      const size_t more = file_->read(std::span(bytes).subspan(size));
      if (more == 0) refuse_piped_table(name);
      size += more;
    }
    return bytes;
  }

  std::unique_ptr<LogFile> file_;
  size_t width_ = 0;
  std::vector<size_t> columns_;
  std::shared_ptr<std::string> frame_;  // the next batch
  int64_t rows_read_ = 0;
};

}  // namespace

std::unique_ptr<Table> open_piped_table(std::unique_ptr<LogFile> file) {
  return std::make_unique<PipedTable>(std::move(file));
}

}  // namespace hastu::data
