// Python's end of the pipe. It is apart from the reader, whose libraries an extension cannot link.
#include <cstring>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "data/columns/arrow_reader.h"
#include "data/columns/piped_table.h"

namespace hastu::data {
namespace {

class FrameWriter {
 public:
  template <class Number>
  void put(Number number) {
    std::memcpy(extend(sizeof number), &number, sizeof number);
  }

  void put_value(const Value& value) {
    put(value.type());
    if (value.is(Value::Type::kInteger) || value.is(Value::Type::kTime)) {
      put(value.integer());
    } else if (value.is(Value::Type::kReal)) {
      put(value.real());
      put(value.precision());
    } else if (value.is_list()) {
      put(static_cast<uint32_t>(value.items().size()));
      for (const Value& item : value.items()) put_value(item);
    } else if (!value.is(Value::Type::kNull)) {
      put(static_cast<uint32_t>(value.text().size()));
      value.text().copy(extend(value.text().size()), value.text().size());
    }
  }

  // Puts the size of what `fill` puts in front of it.
  template <class Fill>
  void put_sized(Fill fill) {
    put(uint64_t{0});
    const size_t start = size_;
    fill();
    const uint64_t size = size_ - start;
    std::memcpy(&bytes_[start - sizeof size], &size, sizeof size);
  }

  std::string_view take() { return {bytes_.data(), std::exchange(size_, 0)}; }

 private:
  char* extend(size_t count) {
    if (size_ + count > bytes_.size()) bytes_.resize(2 * (size_ + count));
    return bytes_.data() + std::exchange(size_, size_ + count);
  }

  std::string bytes_;
  size_t size_ = 0;
};

}  // namespace

void write_piped_table(ArrowArrayStream& stream, bool has_names,
                       const std::function<void(std::string_view)>& write) {
  ArrowReader reader(stream);
  std::vector<size_t> all(reader.columns().size());
  std::iota(all.begin(), all.end(), 0);
  FrameWriter frame;
  write(kPipedTableMark);
  frame.put_sized([&] {
    frame.put(has_names);
    for (const ArrowReader::Column& column : reader.columns())
      frame.put_value(Value::of_text(column.name));
  });
  write(frame.take());

  Batch batch;
  batch.columns.resize(all.size());
  do {
    for (std::vector<Value>& column : batch.columns) column.clear();
    batch.numbers.clear();
    batch.arena = {};
    reader.read(all, all, batch);
    frame.put_sized([&] {
      if (batch.size() == 0) return;
      frame.put<uint64_t>(batch.size());
      for (const std::vector<Value>& column : batch.columns) {
        frame.put_sized([&] {
          for (const Value& value : column) frame.put_value(value);
        });
      }
    });
    write(frame.take());
  } while (batch.size() > 0);
}

}  // namespace hastu::data
