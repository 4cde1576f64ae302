// Finds the levels of a memory hierarchy in a latency curve, with no knowledge of the device.
#pragma once

#include <istream>
#include <optional>
#include <string>
#include <vector>

namespace hastu::lab {

// A point of a curve: the time of one dependent load against the size of the working set.
struct Reading {
  double bytes = 0;
  double latency = 0;  // in any unit
};

// Reads CSV with the columns `bytes` and `latency`, or with two columns and no header. Throws an
// InputError that names the line.
std::vector<Reading> read_curve(std::istream& stream, const std::string& file_name);

struct Level {
  std::optional<double> bytes;  // the largest sampled size that fits; nothing for the last level
  double next_bytes = 0;        // the sampled size after that: the true edge lies between them
  double latency = 0;
  bool settled = true;  // false if the curve stops too soon, so that `latency` is a lower bound
};

// The samples may come in any order, and repeat a size. Throws an InputError if there are too few,
// or the curve is nowhere flat.
std::vector<Level> find_levels(std::vector<Reading> samples);

std::string to_text(const std::vector<Level>& levels);

}  // namespace hastu::lab
