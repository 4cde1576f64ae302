#include "data/columns/workbook.h"

#include <expat.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <exception>
#include <filesystem>
#include <map>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "data/columns/date.h"
#include "data/columns/unpacker.h"

namespace hastu::data {
namespace {

constexpr size_t kLongestXmlText = 4 << 20;  // bytes of a cell or a tag

// Without its namespace's prefix, which each writer chooses.
std::string_view local_name(std::string_view name) {
  return name.substr(name.rfind(':') + 1);
}

struct Attributes {
  const char** pairs;

  std::string_view operator[](std::string_view name) const {
    for (const char** pair = pairs; *pair != nullptr; pair += 2) {
      if (local_name(pair[0]) == name) return pair[1];
    }
    return {};
  }
};

// Parses one file of the zip. A cell's text is in <v>, or in runs of <t> outside the phonetic
// <rPh>.
class XmlPart {
 public:
  std::function<void(std::string_view element, Attributes)> on_start = [](auto...) {};
  std::function<void(std::string_view element)> on_end = [](auto) {};

  XmlPart(const std::string& workbook, std::string_view zip, const std::string& part, int64_t limit)
      : place_(workbook + '/' + printable(part)),
        limit_(limit),
        unpacker_(workbook, zip),
        parser_(XML_ParserCreate(nullptr), XML_ParserFree) {
    for (std::optional<std::string> member; member != part;) {
      member = unpacker_.next_member();
      if (member) continue;
      throw InputError(
          "{} is a zip inside a pipe or another archive, or a damaged workbook: it has no {}",
          workbook, printable(part));
    }
    check_size(unpacker_.member_bytes());
    if (!parser_) throw std::bad_alloc();
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(parser_.get(), callback<&XmlPart::start>, callback<&XmlPart::end>);
    XML_SetCharacterDataHandler(parser_.get(), callback<&XmlPart::add_text>);
    XML_SetStartDoctypeDeclHandler(parser_.get(), callback<&XmlPart::refuse_doctype>);
  }

  bool parse_block() {
    if (has_ended_) return false;
    const size_t count = unpacker_.read(block_);
    has_ended_ = count == 0;
    check_size(bytes_ += static_cast<int64_t>(count));
    bytes_since_event_ += count;
    if (bytes_since_event_ > kLongestXmlText) fail("a tag is longer than 4 MiB");
    const XML_Status status =
        XML_Parse(parser_.get(), block_.data(), static_cast<int>(count), has_ended_ ? 1 : 0);
    if (failure_) std::rethrow_exception(failure_);
    if (status != XML_STATUS_OK) {
      fail(std::string("the XML is damaged: ") + XML_ErrorString(XML_GetErrorCode(parser_.get())));
    }
    return true;
  }

  void parse() {
    while (parse_block()) {
    }
  }

  std::string text;  // since whoever uses it last cleared it

  [[noreturn]] void fail(const std::string& problem) const {
    throw InputError("{}: {}", place_, problem);
  }

 private:
  // An exception cannot pass through Expat, so it waits until Expat has returned.
  template <auto kMethod, class... Arguments>
  static void callback(void* self, Arguments... arguments) {
    auto& part = *static_cast<XmlPart*>(self);
    if (part.failure_) return;
    part.bytes_since_event_ = 0;
    try {
      (part.*kMethod)(arguments...);
    } catch (...) {
      part.failure_ = std::current_exception();
      XML_StopParser(part.parser_.get(), XML_FALSE);
    }
  }

  void start(const char* name, const char** attributes) {
    if (++depth_ > kDeepestNesting) fail("the XML nests more than 64 deep");
    const std::string_view element = local_name(name);
    if (element == "rPh") is_phonetic_ = true;
    is_text_ = !is_phonetic_ && (element == "t" || element == "v");
    on_start(element, {attributes});
  }

  void end(const char* name) {
    --depth_;
    const std::string_view element = local_name(name);
    if (element == "rPh") is_phonetic_ = false;
    is_text_ = false;
    on_end(element);
  }

  void add_text(const char* start, int size) {
    if (is_text_ && text.append(start, size).size() > kLongestXmlText)
      fail("a cell is longer than 4 MiB");
  }

  void refuse_doctype(const char* /*name*/, const char* /*system*/, const char* /*id*/,
                      int /*subset*/) {
    fail("the XML has a DOCTYPE, which no workbook has");
  }

  void check_size(int64_t bytes) const {
    if (bytes > limit_)
      fail("it unpacks to more than " + std::to_string(limit_ >> 30) + " GiB; save the log as CSV");
  }

  std::string place_;
  int64_t limit_;
  Unpacker unpacker_;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser_;
  std::vector<char> block_ = std::vector<char>(1 << 16);
  std::exception_ptr failure_;
  int64_t bytes_ = 0;
  size_t bytes_since_event_ = 0;
  int depth_ = 0;
  bool has_ended_ = false;
  bool is_text_ = false;
  bool is_phonetic_ = false;
};

// A control character is written as _x000D_, and an underscore that would look like that as
// _x005F_. The spaces around a cell's text are dropped, as around a field of CSV.
std::string_view cell_text(std::string& text, Arena& arena) {
  for (size_t at = 0; (at = text.find("_x00", at)) != text.npos; ++at) {
    const std::string_view escape = std::string_view(text).substr(at, 7);
    if (escape.size() < 7 || escape[6] != '_' || !is_digit(escape[4]) ||
        std::isxdigit(static_cast<uint8_t>(escape[5])) == 0)
      continue;
    const int code = leading_integer(escape.substr(4, 2), 16).value_or(0x80);
    if (code < 0x80) text.replace(at, 7, 1, static_cast<char>(code));
  }
  return arena.copy(trim(text));
}

// Whether a number format such as dd/mm/yyyy shows a date or a time of day.
bool is_time_format(std::string_view code) {
  for (size_t at = 0; at < code.size(); ++at) {
    const char c = lower_letter(code[at]);
    if (c == '\\' || c == '_' || c == '*') ++at;
    if (c == '"' || c == '[') at = std::min(code.find(c == '"' ? '"' : ']', at + 1), code.size());
    if (contains("ymdhs", {&c, 1})) return true;
  }
  return false;
}

bool is_built_in_time_format(int id) {
  return (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 45 && id <= 47) ||
         (id >= 50 && id <= 58);
}

// "AB12" is in column 27.
size_t column_of_cell(std::string_view reference) {
  size_t number = 0;
  for (const char c : reference.substr(0, 4)) {
    if (!is_letter(c)) break;
    number = 26 * number + (lower_letter(c) - 'a' + 1);
  }
  return number - 1;
}

class SheetRows : public Workbook::Rows {
 public:
  SheetRows(const std::string& name, std::string_view zip, const std::string& part,
            const Workbook::Shared& shared)
      : shared_(shared), xml_(name, zip, part, Workbook::kLargestSheet) {
    xml_.on_start = [this](std::string_view element, Attributes attributes) {
      if (element == "c") start_cell(attributes);
      if (element != "row") return;
      number_ = parse_as<int32_t>(attributes["r"]).value_or(number_ + 1);
      next_column_ = 0;
    };
    xml_.on_end = [this](std::string_view element) {
      if (element == "c") end_cell();
      if (element == "row") end_row();
    };
  }

  bool read(Arena& arena, const Workbook::TakeRow& take) override {
    arena_ = &arena;
    take_ = &take;
    return xml_.parse_block();
  }

 private:
  void start_cell(Attributes attributes) {
    const std::string_view reference = attributes["r"];
    column_ = reference.empty() ? next_column_ : column_of_cell(reference);
    if (column_ >= kMostColumns) fail("has a cell beyond the last column");
    next_column_ = column_ + 1;
    type_ = attributes["t"];
    const size_t style = parse_as<size_t>(attributes["s"]).value_or(0);
    shows_time_ = style < shared_.shows_time.size() && shared_.shows_time[style];
    xml_.text.clear();
  }

  // An error such as #REF! is a missing value.
  void end_cell() {
    if (xml_.text.empty() || type_ == "e") return;
    Value value;
    if (type_ == "s") {
      const size_t index = parse_as<size_t>(xml_.text).value_or(SIZE_MAX);
      if (index >= shared_.strings.size()) fail("names a string that the workbook lacks");
      value = Value::of_text(shared_.strings[index]);
    } else if (type_ == "b") {
      value = Value::of_text(xml_.text == "1" ? "true" : "false");
    } else if (type_.empty() || type_ == "n") {
      value = number_in_cell();
    } else {
      value = Value::of_text(cell_text(xml_.text, row_text_));
    }
    if (value.is_empty()) return;
    if (cells_.size() <= column_) cells_.resize(column_ + 1);
    cells_[column_] = value;
  }

  Value number_in_cell() {
    const std::optional<double> number = parse_finite(xml_.text);
    if (!number) fail("has " + cite(xml_.text) + " for a number");
    if (shows_time_ && *number >= 0 && *number < static_cast<double>(kDayNumberOf10000)) {
      // A number of days has too few digits to hit a millisecond exactly.
      const int64_t milliseconds = std::llround(*number * kSecondsPerDay * 1000);
      if (*number < 1) return Value::of_text(row_text_.copy(spell_clock(milliseconds * 1000)));
      const int64_t day_of_1970 = shared_.counts_from_1904 ? 24'107 : kDayNumberOf1970;
      return Value::of_time(milliseconds - day_of_1970 * kSecondsPerDay * 1000, 1000);
    }
    const Value real = Value::of_real(*number, Value::Precision::kSpreadsheet);
    const bool is_whole = !real.is_rounded() && *number == std::floor(*number);
    return is_whole ? Value::of_integer(static_cast<int64_t>(*number)) : real;
  }

  // A row may begin in one call of read() and end in the next, whose arena is another.
  void end_row() {
    for (Value& cell : cells_) {
      if (cell.is(Value::Type::kText)) cell = Value::of_text(arena_->copy(cell.text()));
    }
    if (!cells_.empty()) (*take_)(number_, cells_);
    cells_.clear();
    if (row_text_.bytes() > Batch::kBytes) row_text_ = {};
  }

  [[noreturn]] void fail(const std::string& problem) const {
    xml_.fail("row " + std::to_string(number_) + ' ' + problem);
  }

  const Workbook::Shared& shared_;
  XmlPart xml_;
  Arena* arena_ = nullptr;
  const Workbook::TakeRow* take_ = nullptr;

  int64_t number_ = 0;
  std::vector<Value> cells_;
  Arena row_text_;
  size_t next_column_ = 0;

  size_t column_ = 0;
  std::string type_;
  bool shows_time_ = false;
};

}  // namespace

Workbook::Workbook(std::string name, std::string zip)
    : name_(std::move(name)), zip_(std::move(zip)) {
  read_sheet_list();
}

// workbook.xml names the sheets, and its relationships say which file each part is in.
void Workbook::read_sheet_list() {
  std::vector<std::pair<Sheet, std::string>> listed;  // with the ID of its relationship
  XmlPart book(name_, zip_, "xl/workbook.xml", kLargestOtherPart);
  book.on_start = [&](std::string_view element, Attributes attributes) {
    if (element == "workbookPr") {
      const std::string_view flag = attributes["date1904"];
      shared_.counts_from_1904 = shared_.counts_from_1904 || flag == "1" || flag == "true";
    } else if (element == "sheet") {
      const std::string_view state = attributes["state"];
      listed.emplace_back(Sheet{.name = std::string(attributes["name"]),
                                .is_hidden = !state.empty() && state != "visible"},
                          attributes["id"]);
    }
  };
  book.parse();

  std::map<std::string, std::string> sheet_parts;
  std::string strings_part;
  std::string styles_part;
  XmlPart relationships(name_, zip_, "xl/_rels/workbook.xml.rels", kLargestOtherPart);
  relationships.on_start = [&](std::string_view /*element*/, Attributes attributes) {
    const std::string_view type = attributes["Type"];
    const std::string part =
        (std::filesystem::path("/xl") / attributes["Target"]).lexically_normal().relative_path();
    if (type.ends_with("/worksheet")) sheet_parts.emplace(attributes["Id"], part);
    if (type.ends_with("/sharedStrings")) strings_part = part;
    if (type.ends_with("/styles")) styles_part = part;
  };
  relationships.parse();

  for (auto& [sheet, id] : listed) {
    const auto found = sheet_parts.find(id);
    if (found == sheet_parts.end()) continue;  // a chart
    sheet.part = found->second;
    sheets_.push_back(std::move(sheet));
  }
  if (!strings_part.empty()) read_shared_strings(strings_part);
  if (!styles_part.empty()) read_styles(styles_part);
}

void Workbook::read_shared_strings(const std::string& part) {
  XmlPart xml(name_, zip_, part, kLargestOtherPart);
  xml.on_end = [&](std::string_view element) {
    if (element != "si") return;
    shared_.strings.push_back(cell_text(xml.text, text_));
    xml.text.clear();
  };
  xml.parse();
}

void Workbook::read_styles(const std::string& part) {
  std::map<int, bool> own_formats;
  bool in_cell_styles = false;
  XmlPart xml(name_, zip_, part, kLargestOtherPart);
  xml.on_start = [&](std::string_view element, Attributes attributes) {
    const int id = parse_as<int>(attributes["numFmtId"]).value_or(0);
    if (element == "numFmt") own_formats.emplace(id, is_time_format(attributes["formatCode"]));
    if (element == "cellXfs") in_cell_styles = true;
    if (element != "xf" || !in_cell_styles) return;
    const auto own = own_formats.find(id);
    shared_.shows_time.push_back(own != own_formats.end() ? own->second
                                                          : is_built_in_time_format(id));
  };
  xml.on_end = [&](std::string_view element) {
    in_cell_styles = in_cell_styles && element != "cellXfs";
  };
  xml.parse();
}

std::unique_ptr<Workbook::Rows> Workbook::open(const Sheet& sheet) const {
  return std::make_unique<SheetRows>(name_, zip_, sheet.part, shared_);
}

}  // namespace hastu::data
