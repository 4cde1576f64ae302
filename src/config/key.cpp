#include "config/key.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/error.h"
#include "core/text.h"

namespace hastu::config::keys {
namespace {

constexpr size_t kMostElements = 256;
constexpr size_t kMostTextBytes = 4096;

template <class T, class Read>
Key optional(std::string name, std::optional<T>& field, Read read) {
  return {std::move(name), [&field] { return field ? fmt::format("{}", *field) : "None"; },
          [&field, read](const gin::Value& value) {
            field = is_none(value) ? std::nullopt : std::optional(static_cast<T>(read(value)));
          }};
}

bool spells(const gin::Value& value, const std::string& spelling) {
  return lower_case(gin::to_string(value)) == lower_case(spelling);
}

}  // namespace

Key Key::changeable() && {
  may_change_on_resume = true;
  return std::move(*this);
}

Key Key::unused(const std::string& reason) && {
  if (why_unused.empty()) why_unused = reason;
  return std::move(*this);
}

Key Key::unused_if(bool condition, const std::string& reason) && {
  return std::move(*this).unused(condition ? reason : "");
}

Keys all_unused_if(bool condition, const std::string& reason, Keys keys) {
  if (condition) {
    for (Key& key : keys) key.why_unused = reason;
  }
  return keys;
}

const Key* find_key(const Keys& keys, const std::string& name) {
  const auto key = std::ranges::find(keys, name, &Key::name);
  return key == keys.end() ? nullptr : &*key;
}

void assign(const Key& key, const gin::Binding& binding) {
  try {
    key.set(binding.value);
  } catch (const InputError& rule) {
    throw InputError(fmt::format("{}: {} {}, got {:.200}", binding.origin, binding.name(),
                                 rule.what(), gin::to_string(binding.value)));
  }
}

bool is_none(const gin::Value& value) {
  return value.as<gin::Value::None>() != nullptr;
}

int64_t integer_in(const gin::Value& value, int64_t least, int64_t most) {
  const auto* number = value.as<int64_t>();
  if (number != nullptr && *number >= least && *number <= most) return *number;
  throw InputError(fmt::format("must be an integer from {} to {}", least, most));
}

double real_in(const gin::Value& value, Range range) {
  double number = range.bound;
  if (const auto* whole = value.as<int64_t>()) number = static_cast<double>(*whole);
  if (const auto* fractional = value.as<double>()) number = *fractional;
  // A number just below the bound may round up to it.
  if (number < range.least || number >= range.bound || static_cast<float>(number) == range.bound) {
    throw InputError(fmt::format("must be a 32-bit number {}", range.description));
  }
  return number;
}

std::string text_in(const gin::Value& value) {
  const auto* text = value.as<std::string>();
  if (text == nullptr) throw InputError("must be a string");
  if (text->size() > kMostTextBytes ||
      std::ranges::any_of(*text, [](unsigned char letter) { return letter < ' '; })) {
    throw InputError(
        fmt::format("must have up to {} bytes and no control characters", kMostTextBytes));
  }
  return *text;
}

gin::Value::List list_in(const gin::Value& value) {
  const auto* list = value.as<gin::Value::List>();
  if (list != nullptr && list->size() <= kMostElements) return *list;
  throw InputError(fmt::format("must be a list or tuple of up to {} values", kMostElements));
}

size_t choice_in(const gin::Value& value, const std::vector<std::string>& spellings) {
  for (size_t index = 0; index < spellings.size(); ++index) {
    if (spells(value, spellings[index])) return index;
  }
  throw InputError(fmt::format("must be {}", fmt::join(spellings, " or ")));
}

std::string reference_in(const gin::Value& value, const std::vector<std::string>& classes) {
  const auto* target = value.as<gin::Value::Reference>();
  if (target == nullptr ||
      std::ranges::count(classes, target->name.substr(target->name.rfind('/') + 1)) == 0) {
    throw InputError(fmt::format("must refer to @scope/{}()", fmt::join(classes, "() or @scope/")));
  }
  return target->name;
}

std::string in_quotes(const std::string& text) {
  return gin::to_string({text});
}

Key integer(std::string name, int& field, int least, int most) {
  return {std::move(name), [&field] { return std::to_string(field); },
          [&field, least, most](const gin::Value& value) {
            field = static_cast<int>(integer_in(value, least, most));
          }};
}

Key integer(std::string name, std::optional<int>& field, int least, int most) {
  return optional(std::move(name), field, [least, most](const gin::Value& value) {
    return integer_in(value, least, most);
  });
}

Key integer(std::string name, std::optional<int64_t>& field, int64_t least, int64_t most) {
  return optional(std::move(name), field, [least, most](const gin::Value& value) {
    return integer_in(value, least, most);
  });
}

Key integer_or_off(std::string name, int& field, int most, const std::string& off) {
  return {std::move(name), [&field, off] { return field == 0 ? off : std::to_string(field); },
          [&field, most](const gin::Value& value) {
            field = is_none(value) ? 0 : std::max(0, static_cast<int>(integer_in(value, -1, most)));
          }};
}

Key real(std::string name, float& field, Range range) {
  return {std::move(name), [&field] { return fmt::format("{}", field); },
          [&field, range](const gin::Value& value) {
            field = static_cast<float>(real_in(value, range));
          }};
}

Key real(std::string name, double& field, Range range) {
  return {std::move(name), [&field] { return fmt::format("{}", field); },
          [&field, range](const gin::Value& value) { field = real_in(value, range); }};
}

Key real(std::string name, std::optional<double>& field, Range range) {
  return optional(std::move(name), field,
                  [range](const gin::Value& value) { return real_in(value, range); });
}

Key flag(std::string name, bool& field) {
  return choice(std::move(name), field, {"True", "False"}, {true, false});
}

Key text(std::string name, std::string& field) {
  return {std::move(name), [&field] { return field.empty() ? "None" : in_quotes(field); },
          [&field](const gin::Value& value) { field = is_none(value) ? "" : text_in(value); }};
}

Key texts(std::string name, std::vector<std::string>& field) {
  return {std::move(name),
          [&field] {
            gin::Value::List list(field.size());
            std::ranges::transform(field, list.begin(),
                                   [](const std::string& each) { return gin::Value{each}; });
            return gin::to_string({list});
          },
          [&field](const gin::Value& value) {
            const gin::Value::List list = list_in(value);
            field.resize(list.size());
            std::ranges::transform(list, field.begin(), text_in);
          }};
}

Key word(std::string name, std::string& field, const std::vector<std::string>& words) {
  std::vector<std::string> spellings(words.size());
  std::ranges::transform(words, spellings.begin(), [](const std::string& each) {
    return each.empty() ? "None" : in_quotes(each);
  });
  return choice(std::move(name), field, spellings, words);
}

Key only(std::string name, const std::string& spelling, const std::string& reason) {
  return {std::move(name), [spelling] { return spelling; },
          [spelling, reason](const gin::Value& value) {
            if (spells(value, spelling)) return;
            throw InputError(fmt::format("must be {} ({})", spelling, reason));
          }};
}

}  // namespace hastu::config::keys
