// HTML that is safe by construction: a string becomes text, and only tag() makes markup.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>

#include "core/table.h"
#include "core/text.h"

namespace hastu::markup {

using Attributes = std::initializer_list<std::pair<const char*, std::string>>;

class Html {
 public:
  Html() = default;
  // Control characters and bytes that are not UTF-8 become question marks.
  Html(const std::string& text);
  Html(const char* text) : Html(std::string(text)) {}

  // For what is written in this program, never for what was read.
  static Html verbatim(const char* markup);

  Html& operator+=(const Html& more);
  const std::string& markup() const { return markup_; }

 private:
  friend Html tag(const char* name, Attributes attributes, const Html& content);

  std::string markup_;
};

Html operator+(Html left, const Html& right);

Html tag(const char* name, Attributes attributes, const Html& content);
Html tag(const char* name, const Html& content);
Html styled(const char* name, const std::string& classes, const Html& content = {});

// The first row holds the headings, and the last cell of a short row spans the rest. The table
// scrolls sideways where it does not fit.
Html html_table(const Table& rows);

}  // namespace hastu::markup
