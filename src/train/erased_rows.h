// Takes erased users' attributes out of a table of users. Their rows stay, empty, since a model
// knows a row by its number.
#pragma once

#include "model/vocabulary.h"
#include "state/erasures.h"

namespace hastu::train {

// From a table that was given. It has no times, so the rows of those who have `returned` since
// their erasure are taken to be new.
void empty_erased_rows(const state::Erasures& erasures, const data::IdMap& returned,
                       data::AttributeTable& users);

// From an earlier model's table, if it has one.
void empty_erased_rows(const state::Erasures& erasures, model::Vocabulary& vocabulary);

}  // namespace hastu::train
