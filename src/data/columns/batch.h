// What every reader gives: rows in batches, column by column, whose values keep their types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hastu::data {

inline constexpr size_t kMostColumns = 16'384;   // as in a spreadsheet
inline constexpr size_t kLongestList = 1 << 24;  // values
inline constexpr int kDeepestNesting = 64;       // of lists, records and XML's elements

// A cell. Each has its own type, since a column of JSON or of a sheet may mix them. It owns
// nothing.
class Value {
 public:
  enum class Type : uint8_t {
    kNull,
    kText,
    kBytes,  // binary, and not text
    kInteger,
    kReal,
    kTime,  // microseconds since 1970
    kList,
    kRecord,  // a name, its value, and so on; no column holds one
  };
  // What a real was stored as, which says from what size on it has lost digits.
  enum class Precision : uint8_t { kDouble, kFloat, kSpreadsheet };

  Value() = default;
  Value(const char* text, size_t size)
      : type_(Type::kText), size_(static_cast<uint32_t>(size)), chars_(text) {}
  static Value of_text(std::string_view text, Type type = Type::kText) {
    Value value(type, text.size());
    value.chars_ = text.data();
    return value;
  }
  static Value of_integer(int64_t integer, Type type = Type::kInteger) {
    Value value(type, 0);
    value.integer_ = integer;
    return value;
  }
  static Value of_list(std::span<const Value> items, Type type = Type::kList) {
    Value value(type, items.size());
    value.items_ = items.data();
    return value;
  }
  static Value of_real(double real, Precision precision = Precision::kDouble);  // null for NaN
  static Value of_time(int64_t count, int64_t per_second);

  Type type() const { return type_; }
  bool is(Type type) const { return type_ == type; }
  bool is_list() const { return type_ == Type::kList; }
  bool is_empty() const { return type_ == Type::kNull || (type_ == Type::kText && size_ == 0); }

  // Each is for its own types only.
  std::string_view text() const { return {chars_, size_}; }
  int64_t integer() const { return integer_; }
  double real() const { return real_; }
  Precision precision() const { return static_cast<Precision>(size_); }
  std::span<const Value> items() const { return {items_, size_}; }

  // Whether it is a real so large that several whole numbers are stored as it.
  bool is_rounded() const;

 private:
  Value(Type type, size_t size) : type_(type), size_(static_cast<uint32_t>(size)) {}

  Type type_ = Type::kNull;
  uint32_t size_ = 0;
  union {
    int64_t integer_ = 0;
    double real_;
    const char* chars_;
    const Value* items_;
  };
};

// Memory for values to point into, which is freed all at once and stays put when this moves.
class Arena {
 public:
  std::string_view copy(std::string_view text);
  std::span<Value> values(size_t count);  // each is null
  std::span<const Value> copy_values(std::span<const Value> source);
  void hold(std::shared_ptr<const void> owner) { held_.push_back(std::move(owner)); }

  size_t bytes() const { return bytes_; }  // without what it only holds

 private:
  void* allocate(size_t bytes);

  std::vector<std::shared_ptr<const void>> held_;
  std::byte* next_ = nullptr;
  size_t room_ = 0;
  size_t bytes_ = 0;
};

// As an ID or a category: 7.0 is 7, a real has no exponent, bytes are a UUID or hexadecimal, and a
// list is "[a, b]". Text is returned as it is.
std::string_view spell(const Value& value, Arena& arena);
// The same, but a float has the digits that a text file would give it: 0.7, not 0.699999988079071.
std::string_view spell_as_written(const Value& value, Arena& arena);

struct Batch {
  // A reader ends a batch at either limit: large enough to be worth a thread, and small enough to
  // stay in the cache.
  static constexpr size_t kRows = 1 << 14;
  static constexpr size_t kBytes = 4 << 20;

  std::vector<std::vector<Value>> columns;  // [the table's columns][rows], or empty if not read
  std::vector<int64_t> numbers;             // [rows]: each one's line or row in the file, from 1
  std::vector<int32_t> positions;           // [rows] in its list, from 1; empty without lists
  std::string place_prefix;                 // "log.csv:" or "log.parquet, row "
  Arena arena;

  size_t size() const { return numbers.size(); }
  bool is_full() const { return size() >= kRows || arena.bytes() >= kBytes; }
  std::string place(size_t row) const;  // "log.csv:7" or "log.jsonl:7, event 3"
};

}  // namespace hastu::data
