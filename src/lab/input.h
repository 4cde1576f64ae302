// Opening the files that the lab reads. Each function throws an InputError that names the file.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "data/columns/row_reader.h"

namespace hastu::lab {

std::ifstream open_input(const std::filesystem::path& path);

// Reads comma-separated rows from `stream`, which must outlive the reader.
data::RowReader csv_rows(std::istream& stream, const std::string& file_name);

}  // namespace hastu::lab
