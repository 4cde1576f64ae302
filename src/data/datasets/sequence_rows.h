// NVIDIA's processed_seqs.csv, which has one row a user and lists such as "[3, 1, 4]" in its
// fields, given as the rows of the publisher's log: one an event, with ratings in stars and
// KuaiRand's flags in columns of their own.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/message.h"
#include "data/columns/sample.h"
#include "data/datasets/named_sets.h"

namespace hastu::data {

bool has_sequences(const Sample& sample, const NamedSet& set);

class SequenceRows {
 public:
  static constexpr size_t kLongestRow = 64 << 20;  // bytes

  // `users` has read the header, which is `names`.
  SequenceRows(RowReader& users, std::vector<std::string> names, const NamedSet& set);

  Sample sample() const { return {.rows = {names_}, .starts_with_header = true}; }
  Row next();  // valid until the next call; empty at the end

  std::string place() const;  // of the last row: "processed_seqs.csv:7, event 3"
  [[noreturn]] void fail(const Message& problem) const;

 private:
  struct List {
    size_t column;
    std::string_view rest;
  };

  bool start_user();
  void spell_out_action(size_t column);

  RowReader& users_;
  const NamedSet& set_;
  std::vector<std::string> names_;
  size_t width_;  // of the file
  size_t item_;
  std::optional<size_t> action_;

  std::vector<List> lists_;
  int64_t length_ = 0;  // of each of them
  int64_t event_ = 0;   // from 1
  std::vector<std::string_view> row_;
};

}  // namespace hastu::data
