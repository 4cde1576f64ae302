// What BenchmarkDatasetArgs and the instances that it refers to describe.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "data/datasets/random_log.h"

namespace hastu::config::keys {

// Of a config with a benchmark, but for the users, labels and seed. Throws an InputError if the
// description is incomplete or contradicts itself.
data::RandomLogSpec benchmark_spec(const Config& config);

// The references to the instances that shape the benchmark's log and tables.
std::vector<std::string> instances_in_use(const Config& config);

}  // namespace hastu::config::keys
