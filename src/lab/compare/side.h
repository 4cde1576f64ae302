// The two sides of a comparison: from a binary, from measurements, or as the user writes one.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "lab/compare/evidence.h"
#include "lab/inspect/kernel.h"
#include "lab/measurements.h"

namespace hastu::lab {

// The evidence that a binary's machine code gives, of the selected kernels together. Throws as
// read_kernels does.
Subject binary_subject(const std::filesystem::path& path, const Selection& selection);

// The evidence of probes and ladders, with the table's for the same GPU beside it. `measurements`
// has at least one run.
Subject measured_subject(const Measurements& measurements);

enum class SideKind { kPublished, kResults, kBinary };

// `side` is a name from the table, a binary, or saved results with commas between them. Both
// throw an InputError if it is none of these. kind_of_side reads only the start of a file.
SideKind kind_of_side(const std::string& side);
Subject subject_of_side(const std::string& side, const Selection& selection = {});

std::vector<std::string> files_of_side(const std::string& side);

}  // namespace hastu::lab
