// An answer as programs and as people read it. Each text ends with a newline.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "hastu/engine.h"

namespace hastu::infer {

// Whether JSON has `unknown_items` when there are none.
enum class EmptyList { kLeftOut, kShown };

// One line. Bytes that are not UTF-8 become U+FFFD.
std::string answer_json(const std::optional<std::string>& user, const Answer& answer,
                        EmptyList empty = EmptyList::kLeftOut);
std::string similar_json(const std::string& item, const Answer& answer);
// The fields of such a line that name what is unknown, each after a comma.
std::string unknown_json(const Answer& answer, EmptyList empty = EmptyList::kLeftOut);

// The best first: by the score, the first task, or with `of_classes` the expected class.
std::string answer_text(std::string_view heading, const Answer& answer, bool of_classes);

// Tags and the numbers of a vector have "|" between them.
std::string cell_text(const Cell& cell);

}  // namespace hastu::infer
