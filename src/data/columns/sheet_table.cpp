// A sheet of a workbook as a table. Like text, it may have a title above its header, or no header.
#include <algorithm>

#include "core/text.h"
#include "data/columns/formats.h"
#include "data/columns/workbook.h"

namespace hastu::data {
namespace {

constexpr size_t kMostSheets = 256;

// A zip is read from its end, so a workbook in a pipe or an archive has to be whole in memory.
std::string read_workbook(LogFile& file) {
  std::string bytes;
  std::vector<char> block(1 << 18);
  while (const size_t count = file.read(block)) {
    if (std::ssize(bytes.append(block.data(), count)) <= Workbook::kLargestFile) continue;
    throw InputError("{} is larger than {} GiB; save the log as CSV", file.name(),
                     Workbook::kLargestFile >> 30);
  }
  return bytes;
}

Sample sample_of_sheet(const Workbook& workbook, const Workbook::Sheet& sheet,
                       const ColumnRequest& request) {
  Sample sample;
  Arena arena;
  size_t width = 0;
  const auto wants_more = [&] {
    return sample.rows.size() < Table::kSampleRows &&
           arena.bytes() + width * sample.rows.size() < Batch::kBytes;
  };
  const Workbook::TakeRow take = [&](int64_t /*number*/, std::span<const Value> cells) {
    if (!wants_more()) return;
    const auto filled =
        std::ranges::count_if(cells, [](const Value& cell) { return !cell.is_empty(); });
    if (sample.rows.empty() && filled < 2) {  // a title, whatever the header's names are
      ++sample.title_rows;
      return;
    }
    Fields& fields = sample.rows.emplace_back();
    for (const Value& cell : cells) fields.emplace_back(spell(cell, arena));
    width = std::max(width, fields.size());
  };
  for (const auto rows = workbook.open(sheet); wants_more() && rows->read(arena, take);) {
  }
  for (Fields& fields : sample.rows) fields.resize(width);
  drop_title(sample, request);
  return sample;
}

class SheetTable : public Table {
 public:
  SheetTable(LogFile& file, const ColumnRequest& request)
      : workbook_(file.name(), read_workbook(file)) {
    name = file.name();
    if (workbook_.sheets().size() > kMostSheets)
      throw InputError("{} has more than {} sheets", name, kMostSheets);
    choose_sheet(file.sheet(), request);
    if (sample.rows.empty()) return;
    format = "the sheet " + cite(sheet_.name);
    if (!file.sheet().empty()) name += '/' + file.sheet();
  }

  void start(const Selection& selection) override {
    columns_ = selection.columns;
    width_ = sample.rows.front().size();
    rows_to_skip_ = sample.title_rows + (selection.skips_first_row ? 1 : 0);
    as_histories_ = selection.rows_are_histories;
    rows_ = workbook_.open(sheet_);
  }

  Batch read() override {
    Batch batch = new_batch(width_, columns_, name + ", row ");
    const Workbook::TakeRow take = [&](int64_t number, std::span<const Value> cells) {
      if (rows_to_skip_ > 0) {
        --rows_to_skip_;
        return;
      }
      batch.numbers.push_back(number);
      for (const size_t column : columns_) {
        batch.columns[column].push_back(column < cells.size() ? cells[column] : Value());
      }
      if (!as_histories_) return;
      batch.columns[1].back() = Value::of_list(batch.arena.copy_values(cells.subspan(1)));
    };
    while ((batch.size() == 0 || !batch.is_full()) && rows_->read(batch.arena, take)) {
    }
    return batch;
  }

 private:
  void choose_sheet(const std::string& wanted, const ColumnRequest& request) {
    std::vector<std::pair<Workbook::Sheet, Sample>> logs;
    std::vector<std::string> names;
    for (const Workbook::Sheet& sheet : workbook_.sheets()) {
      names.push_back(printable(sheet.name));
      if (wanted.empty() ? sheet.is_hidden : sheet.name != wanted) continue;
      Sample first_rows = sample_of_sheet(workbook_, sheet, request);
      if (!first_rows.rows.empty() || !wanted.empty())
        logs.emplace_back(sheet, std::move(first_rows));
    }
    if (logs.empty() && !wanted.empty()) {
      throw InputError("{} has no sheet {}. It has {}", name, cite(wanted), list_of(names));
    }
    const auto is_other = [&](const auto& log) {
      return !names_user_and_item(log.second.rows.front(), request);
    };
    if (logs.size() > 1 && !std::ranges::all_of(logs, is_other)) std::erase_if(logs, is_other);
    if (logs.size() > 1) {
      names.clear();
      for (const auto& log : logs) names.push_back(printable(log.first.name));
      throw InputError(
          "{0}: several sheets could be the log: {1}. Add a sheet's name to the path, as in "
          "\"{0}/{2}\", and give a path for each that is part of the log",
          name, list_of(names), names.front());
    }
    if (!logs.empty()) std::tie(sheet_, sample) = std::move(logs.front());
  }

  Workbook workbook_;
  Workbook::Sheet sheet_;
  std::unique_ptr<Workbook::Rows> rows_;
  std::vector<size_t> columns_;
  size_t width_ = 0;
  size_t rows_to_skip_ = 0;
  bool as_histories_ = false;
};

}  // namespace

std::unique_ptr<Table> open_sheet(LogFile& file, const ColumnRequest& request) {
  return std::make_unique<SheetTable>(file, request);
}

}  // namespace hastu::data
