// An xlsx workbook, which is a zip of XML files (ECMA-376, part 1). libarchive unpacks them and
// Expat parses them, a block at a time, so a sheet is never whole in memory.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/columns/batch.h"

namespace hastu::data {

// Throws an InputError if the workbook is malformed or past a limit.
class Workbook {
 public:
  static constexpr int64_t kLargestFile = int64_t{1} << 30;       // bytes, packed
  static constexpr int64_t kLargestSheet = int64_t{4} << 30;      // unpacked
  static constexpr int64_t kLargestOtherPart = int64_t{1} << 30;  // such as the shared strings

  struct Sheet {
    std::string name;
    std::string part;  // the file in the zip
    bool is_hidden = false;
  };

  // What the cells of all sheets refer to.
  struct Shared {
    std::vector<std::string_view> strings;
    std::vector<bool> shows_time;  // of each style: a date is a number in such a style
    bool counts_from_1904 = false;
  };

  // A row that has something in it: its number from 1, and its cells from column A on.
  using TakeRow = std::function<void(int64_t number, std::span<const Value> cells)>;

  class Rows {
   public:
    virtual ~Rows() = default;
    // Parses a block, and passes on the rows that end in it. False at the end. Their text is in
    // `arena`.
    virtual bool read(Arena& arena, const TakeRow& take) = 0;
  };

  Workbook(std::string name, std::string zip);

  const std::vector<Sheet>& sheets() const { return sheets_; }
  std::unique_ptr<Rows> open(const Sheet& sheet) const;  // which this has to outlast

 private:
  void read_sheet_list();
  void read_shared_strings(const std::string& part);
  void read_styles(const std::string& part);

  std::string name_;
  std::string zip_;
  std::vector<Sheet> sheets_;
  Arena text_;  // of the shared strings
  Shared shared_;
};

}  // namespace hastu::data
