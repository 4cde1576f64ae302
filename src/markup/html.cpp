#include "markup/html.h"

#include <algorithm>
#include <bit>

#include "core/table.h"

namespace hastu::markup {
namespace {

// In bytes, of the first character; 0 if that is malformed.
size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  unsigned code = lead & (0x7fU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80) return 0;
    code = code << 6 | (c & 0x3f);
  }
  constexpr unsigned kLeast[] = {0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code >= kLeast[length - 2] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

constexpr size_t kLongestUnbroken = 24;  // longer cells are prose or kernel names, and may wrap

Html cell(const char* name, const std::string& text, size_t columns) {
  const Html content = text.size() > kLongestUnbroken ? styled("div", "long", text) : Html(text);
  return columns > 1 ? tag(name, {{"colspan", std::to_string(columns)}}, content)
                     : tag(name, content);
}

}  // namespace

Html::Html(const std::string& text) {
  const std::string clean = printable(text);
  for (std::string_view rest = clean; !rest.empty();) {
    const size_t length = utf8_length(rest);
    if (length == 0) {
      markup_ += '?';
    } else if (std::string_view("<>&\"'").find(rest[0]) != std::string_view::npos) {
      markup_ += "&#" + std::to_string(rest[0]) + ';';
    } else {
      markup_ += rest.substr(0, length);
    }
    rest.remove_prefix(std::max<size_t>(length, 1));
  }
}

Html Html::verbatim(const char* markup) {
  Html html;
  html.markup_ = markup;
  return html;
}

Html& Html::operator+=(const Html& more) {
  markup_ += more.markup_;
  return *this;
}

Html operator+(Html left, const Html& right) {
  left += right;
  return left;
}

Html tag(const char* name, Attributes attributes, const Html& content) {
  Html html;
  std::string& markup = html.markup_;
  markup.append("<").append(name);
  for (const auto& [key, value] : attributes) {
    markup.append(" ").append(key).append("=\"").append(Html(value).markup_).append("\"");
  }
  markup.append(">").append(content.markup_).append("</").append(name).append(">");
  return html;
}

Html tag(const char* name, const Html& content) {
  return tag(name, {}, content);
}

Html styled(const char* name, const std::string& classes, const Html& content) {
  return tag(name, {{"class", classes}}, content);
}

Html html_table(const Table& rows) {
  Html body;
  for (const auto& row : rows) {
    Html cells;
    for (size_t column = 0; column < row.size(); ++column) {
      const size_t columns = column + 1 == row.size() ? rows[0].size() - column : 1;
      cells += cell(&row == &rows[0] ? "th" : "td", row[column], columns);
    }
    body += tag("tr", cells) + Html::verbatim("\n");
  }
  return styled("div", "scroll", tag("table", body));
}

}  // namespace hastu::markup
