// Reads a latency curve from CSV.
#include <fmt/format.h>

#include "core/error.h"
#include "core/text.h"
#include "lab/infer/levels.h"
#include "lab/input.h"

namespace hastu::lab {
namespace {

data::Row next_row(data::RowReader& reader) {
  data::Row row = reader.next();
  while (!row.empty() && row[0].starts_with('#')) row = reader.next();
  return row;
}

// The column called `name` or, failing that, the only one with `name` in its name: "latency_ns".
size_t find_column(const data::RowReader& reader, data::Row header, std::string_view name) {
  std::vector<size_t> near;
  for (size_t column = 0; column < header.size(); ++column) {
    const std::string title = lower_case(header[column]);
    if (title == name) return column;
    if (contains(title, name)) near.push_back(column);
  }
  if (near.size() != 1) {
    reader.fail(fmt::format("{} column is named \"{}\"; the header should be bytes,latency",
                            near.empty() ? "no" : "more than one", name));
  }
  return near[0];
}

double positive_field(const data::RowReader& reader, data::Row row, size_t column,
                      std::string_view name) {
  if (column >= row.size()) reader.fail(fmt::format("the row has no {}", name));
  const double value = parse_finite(row[column]).value_or(0);
  if (value <= 0) {
    reader.fail(fmt::format("{} must be a positive number, not {}", name, cite(row[column])));
  }
  return value;
}

}  // namespace

std::vector<Reading> read_curve(std::istream& stream, const std::string& file_name) {
  data::RowReader reader = csv_rows(stream, file_name);
  data::Row row = next_row(reader);
  if (row.empty()) throw InputError(file_name + " is empty");

  const size_t columns = row.size();
  size_t bytes = 0;
  size_t latency = 1;
  if (columns != 2 || !parse_finite(row[0])) {
    bytes = find_column(reader, row, "bytes");
    latency = find_column(reader, row, "latency");
    if (bytes == latency) {
      reader.fail(cite(row[bytes]) + " is one column; separate the columns with commas");
    }
    row = next_row(reader);
  }
  std::vector<Reading> samples;
  for (; !row.empty(); row = next_row(reader)) {
    if (row.size() > columns && !row[columns].empty()) {  // as "1,024,33" would be
      reader.fail(fmt::format("the row has {} fields, and the first had {}", row.size(), columns));
    }
    samples.push_back({positive_field(reader, row, bytes, "bytes"),
                       positive_field(reader, row, latency, "latency")});
  }
  return samples;
}

}  // namespace hastu::lab
