#include "data/columns/batch.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "data/columns/date.h"

namespace hastu::data {
namespace {

std::string spell_bytes(std::string_view bytes) {
  constexpr size_t kUuidBytes = 16;
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (size_t index = 0; index < bytes.size(); ++index) {
    if (bytes.size() == kUuidBytes && index >= 4 && index <= 10 && index % 2 == 0) text += '-';
    const auto byte = static_cast<uint8_t>(bytes[index]);
    text += kDigits[byte >> 4];
    text += kDigits[byte & 15];
  }
  return text;
}

// Lists within it are run together.
void append_leaves(const Value& value, Arena& arena, std::string& text) {
  if (!value.is_list()) {
    text.append(text.size() > 1 ? ", " : "").append(spell(value, arena));
    return;
  }
  for (const Value& item : value.items()) append_leaves(item, arena, text);
}

}  // namespace

Value Value::of_real(double real, Precision precision) {
  if (std::isnan(real)) return {};
  Value value(Type::kReal, static_cast<size_t>(precision));
  value.real_ = real;
  return value;
}

Value Value::of_time(int64_t count, int64_t per_second) {
  if (per_second > kMicro) {
    const int64_t step = per_second / kMicro;
    return of_integer(count / step - (count % step < 0 ? 1 : 0), Type::kTime);
  }
  // Databases mark "never" with the largest number, which stays far from every other time.
  const int64_t limit = 250'000'000'000 * per_second;
  return of_integer(std::clamp(count, -limit, limit) * (kMicro / per_second), Type::kTime);
}

bool Value::is_rounded() const {
  constexpr std::array kExactBelow{0x1p53, 0x1p24, 1e15};
  return type_ == Type::kReal && std::abs(real_) >= kExactBelow[size_];
}

void* Arena::allocate(size_t bytes) {
  constexpr size_t kLeastBlock = 1 << 16;
  bytes = (bytes + alignof(Value) - 1) / alignof(Value) * alignof(Value);
  if (bytes > room_ || next_ == nullptr) {
    room_ = std::max(bytes, kLeastBlock);
    const auto block = std::make_shared<std::vector<std::byte>>(room_);
    next_ = block->data();
    hold(block);
  }
  void* start = next_;
  next_ += bytes;
  room_ -= bytes;
  bytes_ += bytes;
  return start;
}

std::string_view Arena::copy(std::string_view text) {
  auto* start = static_cast<char*>(allocate(text.size()));
  return {start, text.copy(start, text.size())};
}

std::span<Value> Arena::values(size_t count) {
  auto* start = static_cast<Value*>(allocate(count * sizeof(Value)));
  std::uninitialized_default_construct_n(start, count);
  return {start, count};
}

std::span<const Value> Arena::copy_values(std::span<const Value> source) {
  const std::span<Value> copies = values(source.size());
  std::ranges::copy(source, copies.begin());
  return copies;
}

std::string_view spell(const Value& value, Arena& arena) {
  std::array<char, 400> digits;  // any double in fixed notation
  char* const start = digits.data();
  char* const end = start + digits.size();
  switch (value.type()) {
    case Value::Type::kText:
      return value.text();
    case Value::Type::kBytes:
      return arena.copy(spell_bytes(value.text()));
    case Value::Type::kInteger:
      return arena.copy({start, std::to_chars(start, end, value.integer()).ptr});
    case Value::Type::kReal:
      return arena.copy(
          {start, std::to_chars(start, end, value.real(), std::chars_format::fixed).ptr});
    case Value::Type::kTime:
      return arena.copy(spell_time(value.integer()));
    case Value::Type::kList: {
      std::string text = "[";
      append_leaves(value, arena, text);
      return arena.copy(text + ']');
    }
    default:
      return {};
  }
}

std::string_view spell_as_written(const Value& value, Arena& arena) {
  if (!value.is(Value::Type::kReal) || value.precision() != Value::Precision::kFloat) {
    return spell(value, arena);
  }
  std::array<char, 64> digits;  // any float in fixed notation
  char* const start = digits.data();
  const auto real = static_cast<float>(value.real());
  return arena.copy(
      {start, std::to_chars(start, start + digits.size(), real, std::chars_format::fixed).ptr});
}

std::string Batch::place(size_t row) const {
  std::string text = place_prefix + std::to_string(numbers[row]);
  if (!positions.empty() && positions[row] > 0) text += ", event " + std::to_string(positions[row]);
  return text;
}

}  // namespace hastu::data
