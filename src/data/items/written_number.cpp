#include "data/items/written_number.h"

#include <string>

#include "core/text.h"
#include "data/columns/scanner.h"

namespace hastu::data {
namespace {

std::string_view without_unit(std::string_view text) {
  for (const std::string_view sign : {"$", "€", "£", "¥", "₹", "%", "\xC2\xA0"}) {
    if (text.starts_with(sign)) text.remove_prefix(sign.size());
    if (text.ends_with(sign)) text.remove_suffix(sign.size());
  }
  return trim(text);
}

}  // namespace

std::optional<double> parse_written_number(std::string_view text, char decimal_mark) {
  if (decimal_mark == '.') {
    if (const std::optional<double> number = parse_finite(text)) return number;
  }
  Scanner sign{text};
  std::string plain = sign.skip("-") || sign.skip("−") ? "-" : "";
  sign.skip("+");
  Scanner scanner{without_unit(sign.rest)};
  if (plain.empty() && scanner.skip("-")) plain = "-";

  const auto take_digits = [&] {
    const std::string_view digits = scanner.take_digit_run();
    plain += digits;
    return digits.size();
  };
  const bool starts_with_zero = scanner.rest.starts_with('0');
  const size_t leading = take_digits();
  while (scanner.skip_one_of(decimal_mark == '.' ? ", '" : ". '") || scanner.skip(kNoBreakSpace) ||
         scanner.skip(kNarrowNoBreakSpace)) {
    if (leading == 0 || leading > 3 || starts_with_zero || take_digits() != 3) return std::nullopt;
  }
  if (scanner.skip({&decimal_mark, 1})) plain += '.';
  return parse_finite(plain.append(scanner.rest));
}

}  // namespace hastu::data
