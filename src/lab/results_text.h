// Results as rows of text, which the terminal and the report both show.
#pragma once

#include "core/table.h"
#include "core/text.h"
#include "lab/results.h"

namespace hastu::lab {

// A rung that ran has a time.
bool ran(const Rung& rung);
// Of a rung that ran.
double teraflops(const LadderResult& ladder, const Rung& rung);

std::string value_text(const Figure& figure);  // with its unit

// A name and a value a row.
Table table_of(const Conditions& conditions);
// These start with a row of headings. The last cell of a short row spans the rest.
Table table_of(const ProbeResult& probe);
Table table_of(const LadderResult& ladder);

// What the terminal shows.
std::string to_text(const Conditions& conditions);
std::string to_text(const ProbeResult& probe);
std::string to_text(const LadderResult& ladder);

}  // namespace hastu::lab
