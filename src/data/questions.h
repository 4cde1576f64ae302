// The reader's one rule for guessing: it goes on only if a single reading fits. Where several do,
// it notes a question and reads on with the likeliest, so that one message can ask them all.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace hastu::data {

class Questions {
 public:
  explicit Questions(bool first_reading = false) : first_reading_(first_reading) {}

  // Each question says why, and gives the option for each reading. A topic is raised only once,
  // however many rows and files share it.
  void ask(std::string_view topic, Message question) {
    if (has(topic)) return;
    topics_.emplace_back(topic);
    questions_.push_back(std::move(question));
  }
  // The same, but silent for a run of version 0.1.0: see ReadOptions::first_reading.
  void doubt(std::string_view topic, Message question) {
    if (!first_reading_) ask(topic, std::move(question));
  }

  bool has(std::string_view topic) const { return std::ranges::count(topics_, topic) > 0; }

  // Throws an InputError if there are any.
  void raise() const {
    if (questions_.empty()) return;
    if (questions_.size() == 1) throw InputError(questions_.front());
    Message all("{} things about the log need an answer:", questions_.size());
    for (const Message& question : questions_) all += Message("\n  - {}", question);
    throw InputError(all);
  }

 private:
  bool first_reading_;
  std::vector<std::string> topics_;
  std::vector<Message> questions_;
};

}  // namespace hastu::data
