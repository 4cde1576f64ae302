// Opening the files that the lab reads. Each function throws an InputError that names the file.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "core/json.h"
#include "data/columns/row_reader.h"

namespace hastu::lab {

std::ifstream open_input(const std::filesystem::path& path);

// A file of limited size, in which no list or string is long, and each number is far enough from
// overflow to compute with.
JsonField read_json(const std::filesystem::path& path);

// The first character that is not white space, or 0 if there is none near the start or `path` is no
// regular file. JSON of ours starts with a bracket, which no binary, PTX or profile does.
char first_character(const std::filesystem::path& path);

// Reads comma-separated rows from `stream`, which must outlive the reader.
data::RowReader csv_rows(std::istream& stream, const std::string& file_name);

}  // namespace hastu::lab
