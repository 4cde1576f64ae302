// NVIDIA's processed_seqs.csv, which has one row a user and lists such as "[3, 1, 4]" in its
// fields, given as the rows of the publisher's log: one an event, with ratings in stars and
// KuaiRand's flags in columns of their own.
#pragma once

#include <memory>

#include "data/columns/table.h"
#include "data/datasets/named_sets.h"

namespace hastu::data {

bool has_sequences(const Sample& sample, const NamedSet& set);
std::unique_ptr<Table> open_sequences(std::unique_ptr<Table> users, const NamedSet& set);

}  // namespace hastu::data
