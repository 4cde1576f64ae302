#include "data/columns/arrow_reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "data/columns/date.h"
#include "data/columns/transcoder.h"

namespace hastu::data {
namespace {

using Step = ArrowReader::Step;
using StepKind = Step::Kind;

template <class Struct>
std::shared_ptr<Struct> make_released() {
  return {new Struct{}, [](Struct* owned) {
            if (owned->release != nullptr) owned->release(owned);
            delete owned;
          }};
}

// Nothing for durations, maps, unions and the like.
std::optional<Step> step_of(std::string_view format) {
  using enum StepKind;
  if (format.empty()) return std::nullopt;
  if (const size_t at = std::string_view("cCsSiIlL").find(format[0]); at != format.npos) {
    return Step{at % 2 == 0 ? kSigned : kUnsigned, int64_t{1} << (at / 2)};
  }
  if (const size_t at = std::string_view("efg").find(format[0]); at != format.npos) {
    return Step{kReal, int64_t{2} << at};
  }
  if (const size_t at = std::string_view("uUzZ").find(format[0]); at != format.npos) {
    return Step{.kind = kString, .width = at % 2 == 0 ? 4 : 8, .is_binary = at >= 2};
  }
  if (format == "n") return Step{kNull};
  if (format == "b") return Step{kBoolean};
  if (format == "vu" || format == "vz")
    return Step{.kind = kStringView, .is_binary = format == "vz"};
  if (format == "+s") return Step{kStruct};
  if (format == "+l" || format == "+L") return Step{kList, format == "+l" ? 4 : 8};
  if (format == "+vl" || format == "+vL") return Step{kListView, format == "+vl" ? 4 : 8};
  if (format == "tdD") return Step{kDays, 4};
  if (format == "tdm") return Step{kTime, 8, 1000};

  // A timestamp counts from 1970 in UTC, whatever zone follows its unit.
  const size_t unit = format.size() > 2 ? std::string_view("smun").find(format[2]) : format.npos;
  if (unit != format.npos && (format.starts_with("ts") || format.starts_with("tt"))) {
    const int64_t per_second = std::array<int64_t, 4>{1, 1000, kMicro, 1000 * kMicro}[unit];
    return format[1] == 's' ? Step{kTime, 8, per_second}
                            : Step{kClock, unit < 2 ? 4 : 8, per_second};
  }

  const std::vector<std::string_view> parts = split(after(format, ":"), ',');
  const auto part = [&](size_t index, int fallback) {
    return index < parts.size() ? parse_as<int>(parts[index]).value_or(fallback) : fallback;
  };
  if (format.starts_with("w:"))
    return Step{.kind = kFixedString, .width = part(0, 0), .is_binary = true};
  if (format.starts_with("+w:")) return Step{kFixedList, part(0, 0)};
  if (format.starts_with("d:") && std::abs(part(1, 0)) < 100)
    return Step{kDecimal, part(2, 128) / 8, part(1, 0)};
  return std::nullopt;
}

template <class T>
T load(const void* buffer, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(buffer) + index * sizeof(T), sizeof(T));
  return value;
}

bool bit_at(const void* bits, int64_t index) {
  return (load<uint8_t>(bits, index / 8) >> (index % 8) & 1) != 0;
}

inline int64_t integer_at(const void* buffer, int64_t width, int64_t index, bool is_signed = true) {
  if (width == 8) return load<int64_t>(buffer, index);
  if (width == 4)
    return is_signed ? load<int32_t>(buffer, index) : int64_t{load<uint32_t>(buffer, index)};
  if (width == 2)
    return is_signed ? load<int16_t>(buffer, index) : int64_t{load<uint16_t>(buffer, index)};
  return is_signed ? int64_t{load<int8_t>(buffer, index)} : int64_t{load<uint8_t>(buffer, index)};
}

Value real_at(const void* buffer, int64_t width, int64_t index) {
  if (width == 8) return Value::of_real(load<double>(buffer, index));
  if (width == 4) return Value::of_real(load<float>(buffer, index), Value::Precision::kFloat);
  const auto half = load<uint16_t>(buffer, index);
  const int exponent = half >> 10 & 31;
  if (exponent == 31) return {};
  const double size =
      std::ldexp((half & 1023) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  return Value::of_real(half >> 15 != 0 ? -size : size, Value::Precision::kFloat);
}

// A decimal is a little-endian integer of up to 32 bytes in two's complement, times 10^-scale.
std::string spell_decimal(const void* buffer, const Step& step, int64_t index) {
  std::vector<uint32_t> limbs(step.width / 4);
  std::memcpy(limbs.data(), static_cast<const char*>(buffer) + index * step.width, step.width);
  const bool negative = limbs.back() >> 31 != 0;
  if (negative) {
    bool carry = true;
    for (uint32_t& limb : limbs) {
      limb = ~limb + (carry ? 1 : 0);
      carry = carry && limb == 0;
    }
  }
  const int64_t scale = step.parameter;
  std::string reversed(std::max<int64_t>(-scale, 0), '0');
  for (int64_t digits = 0; digits <= std::max<int64_t>(scale, 0) || std::ranges::max(limbs) > 0;
       ++digits) {
    if (digits == scale && scale > 0) reversed += '.';
    uint64_t remainder = 0;
    for (size_t limb = limbs.size(); limb-- > 0;) {
      const uint64_t part = remainder << 32 | limbs[limb];
      limbs[limb] = static_cast<uint32_t>(part / 10);
      remainder = part % 10;
    }
    reversed += static_cast<char>('0' + remainder);
  }
  if (negative) reversed += '-';
  return {reversed.rbegin(), reversed.rend()};
}

inline std::string_view string_at(const ArrowArray& array, const Step& step, int64_t index) {
  const auto* second = static_cast<const char*>(array.buffers[1]);
  if (step.kind == StepKind::kFixedString)
    return {second + index * step.width, static_cast<size_t>(step.width)};
  if (step.kind == StepKind::kString) {
    const int64_t start = integer_at(second, step.width, index);
    return {static_cast<const char*>(array.buffers[2]) + start,
            static_cast<size_t>(integer_at(second, step.width, index + 1) - start)};
  }
  // A view is its length, and then up to 12 bytes; or else 4 bytes, a buffer and an offset in it.
  const char* view = second + index * 16;
  const size_t length = load<uint32_t>(view, 0);
  if (length <= 12) return {view + 4, length};
  return {
      static_cast<const char*>(array.buffers[2 + load<int32_t>(view, 2)]) + load<int32_t>(view, 3),
      length};
}

// Writers often store text as binary.
Value value_of_string(std::string_view text, bool is_binary) {
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
  const bool is_text = !is_binary || (std::ranges::none_of(text, is_control) && is_utf8(text));
  return Value::of_text(text, is_text ? Value::Type::kText : Value::Type::kBytes);
}

Value value_at(const ArrowArray& array, const Step* step, int64_t index, Arena& arena);

Value list_at(const ArrowArray& array, const Step* step, int64_t index, Arena& arena) {
  int64_t first = index * step->width;
  int64_t count = step->width;
  if (step->kind != StepKind::kFixedList) {
    first = integer_at(array.buffers[1], step->width, index);
    count = step->kind == StepKind::kList
                ? integer_at(array.buffers[1], step->width, index + 1) - first
                : integer_at(array.buffers[2], step->width, index);
  }
  if (std::cmp_greater(count, kLongestList))
    throw InputError("a list has more than {} values", kLongestList);
  const std::span<Value> items = arena.values(count);
  for (int64_t item = 0; item < count; ++item) {
    items[item] = value_at(*array.children[0], step + 1, first + item, arena);
  }
  return Value::of_list(items);
}

// `index` is without the array's own offset.
Value value_at(const ArrowArray& array, const Step* step, int64_t index, Arena& arena) {
  using enum StepKind;
  if (step->kind == kNull) return {};
  index += array.offset;
  if (array.null_count != 0 && array.buffers[0] != nullptr && !bit_at(array.buffers[0], index))
    return {};
  const auto integer = [&](bool is_signed = true) {
    return integer_at(array.buffers[1], step->width, index, is_signed);
  };
  switch (step->kind) {
    case kSigned:
      return Value::of_integer(integer());
    case kUnsigned:
      if (integer(false) >= 0) return Value::of_integer(integer(false));
      return Value::of_text(arena.copy(std::to_string(static_cast<uint64_t>(integer()))));
    case kReal:
      return real_at(array.buffers[1], step->width, index);
    case kBoolean:
      return Value::of_text(bit_at(array.buffers[1], index) ? "true" : "false");
    case kDecimal:
      return Value::of_text(arena.copy(spell_decimal(array.buffers[1], *step, index)));
    case kTime:
      return Value::of_time(integer(), step->parameter);
    case kDays:
      return Value::of_time(integer() * kSecondsPerDay, 1);
    case kClock:
      return Value::of_text(
          arena.copy(spell_clock(Value::of_time(integer(), step->parameter).integer())));
    case kString:
    case kStringView:
    case kFixedString:
      return value_of_string(string_at(array, *step, index), step->is_binary);
    case kStruct:
      return value_at(*array.children[step->parameter], step + 1, index, arena);
    case kDictionary: {
      const int64_t entry = integer(step->is_signed);
      if (entry < 0 || entry >= array.dictionary->length)
        throw InputError("an index is outside its dictionary");
      return value_at(*array.dictionary, step + 1, entry, arena);
    }
    default:
      return list_at(array, step, index, arena);
  }
}

// Appends the values of rows [first, first + count). Integers and strings, which most logs are made
// of, have loops of their own.
void append_values(const ArrowArray& rows, const std::vector<Step>& steps, int64_t first,
                   int64_t count, Arena& arena, std::vector<Value>& values) {
  const size_t size = values.size();
  values.resize(size + count);
  Value* const out = values.data() + size;
  const ArrowArray& field = *rows.children[steps[0].parameter];
  const Step& step = steps[1];
  const int64_t start = first + rows.offset + field.offset;
  const auto copy_integers = [&]<class Integer>(Integer /*type*/) {
    const void* const integers = field.buffers[1];
    for (int64_t row = 0; row < count; ++row)
      out[row] = Value::of_integer(load<Integer>(integers, start + row));
  };
  if (field.null_count == 0 && step.kind == StepKind::kSigned && step.width >= 4) {
    return step.width == 8 ? copy_integers(int64_t{}) : copy_integers(int32_t{});
  }
  const auto cut_strings = [&]<class Offset>(Offset /*type*/) {
    const void* const offsets = field.buffers[1];
    const auto* const text = static_cast<const char*>(field.buffers[2]);
    for (int64_t row = 0; row < count; ++row) {
      const auto from = load<Offset>(offsets, start + row);
      out[row] = Value(text + from, load<Offset>(offsets, start + row + 1) - from);
    }
  };
  if (field.null_count == 0 && !step.is_binary && step.kind == StepKind::kString) {
    return step.width == 8 ? cut_strings(int64_t{}) : cut_strings(int32_t{});
  }
  if (field.null_count == 0 && !step.is_binary && step.kind == StepKind::kStringView) {
    for (int64_t row = 0; row < count; ++row)
      out[row] = Value::of_text(string_at(field, step, start + row));
    return;
  }
  for (int64_t row = 0; row < count; ++row)
    out[row] = value_at(field, &step, first + rows.offset + row, arena);
}

}  // namespace

ArrowReader::ArrowReader(ArrowArrayStream& stream) : stream_(make_released<ArrowArrayStream>()) {
  *stream_ = std::exchange(stream, {});
  const auto schema = make_released<ArrowSchema>();
  check(stream_->get_schema(stream_.get(), schema.get()));
  if (std::string_view(schema->format) != "+s")
    throw InputError("it is one column, and not a table");
  add_columns(*schema, {});
}

void ArrowReader::add_columns(const ArrowSchema& schema, Column column) {
  if (std::ssize(column.steps) > kDeepestNesting)
    throw InputError("it nests more than {} deep", kDeepestNesting);
  const std::optional<Step> found = step_of(schema.format);
  if (!found) column.unreadable = schema.format;
  Step& step = column.steps.emplace_back(found.value_or(Step()));

  if (schema.dictionary != nullptr) {
    step.is_signed = step.kind == StepKind::kSigned;
    step.kind = StepKind::kDictionary;
    add_columns(*schema.dictionary, std::move(column));
  } else if (step.kind == StepKind::kStruct) {
    for (int child = 0; child < schema.n_children; ++child) {
      const char* name = schema.children[child]->name;
      Column inner = column;
      inner.steps.back().parameter = child;
      if (column.steps.size() == 1) inner.field = child;
      inner.name.append(column.steps.size() == 1 ? "" : ".").append(name != nullptr ? name : "");
      add_columns(*schema.children[child], std::move(inner));
    }
  } else if (step.kind >= StepKind::kList) {
    add_columns(*schema.children[0], std::move(column));
  } else {
    columns_.push_back(std::move(column));
    if (columns_.size() > kMostColumns)
      throw InputError("it has more than {} columns", kMostColumns);
  }
}

void ArrowReader::read(const std::vector<size_t>& sources, const std::vector<size_t>& targets,
                       Batch& batch, size_t most_rows) {
  constexpr int64_t kRowsAtOnce = 256;  // few, since each may have long lists
  for (const ArrowArray* held = nullptr; !batch.is_full() && batch.size() < most_rows;) {
    if (!array_ || (array_->release != nullptr && next_row_ == array_->length)) {
      array_ = make_released<ArrowArray>();
      next_row_ = 0;
      check(stream_->get_next(stream_.get(), array_.get()));
    }
    if (array_->release == nullptr) return;
    if (std::exchange(held, array_.get()) != array_.get()) batch.arena.hold(array_);

    const int64_t count = std::min(kRowsAtOnce, array_->length - next_row_);
    for (size_t index = 0; index < sources.size(); ++index) {
      append_values(*array_, columns_[sources[index]].steps, next_row_, count, batch.arena,
                    batch.columns[targets[index]]);
    }
    batch.numbers.resize(batch.size() + count);
    std::iota(batch.numbers.end() - count, batch.numbers.end(), rows_read_ + 1);
    rows_read_ += count;
    next_row_ += count;
  }
}

void ArrowReader::check(int status) const {
  if (status == 0) return;
  const char* reason = stream_->get_last_error(stream_.get());
  throw InputError(printable(reason != nullptr ? reason : std::strerror(status)));
}

}  // namespace hastu::data
