// What a new item has in place of a row of its own. Training leaves much of what it learns about a
// rare term in the own rows of the few items that have it. So each term passes on a share of those
// items' mean vector.
#pragma once

#include "model/lexicon.h"
#include "model/parameters.h"

namespace hastu::model {

// `terms`, with those shares added. `own_rows` are the trained items', which are the table's first.
Array with_borrowed_rows(const Array& terms, const Array& own_rows, const Attributes& attributes);

}  // namespace hastu::model
