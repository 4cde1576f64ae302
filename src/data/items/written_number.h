// Numbers as people and spreadsheets write them: "1,299.00", "12,5 €", "$4", "15%".
#pragma once

#include <optional>
#include <string_view>

namespace hastu::data {

// `decimal_mark` is a point or a comma. The other, a space or an apostrophe may part the thousands.
// A currency's or a percent sign is passed over.
std::optional<double> parse_written_number(std::string_view text, char decimal_mark);

}  // namespace hastu::data
