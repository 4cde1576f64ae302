#include "state/journal.h"

#include <ctime>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"

namespace hastu::state {
namespace {

constexpr std::string_view kJournalHeader = "hastu-journal 1";

// A journal does not say when a user was erased, but it was before now.
Change change_on_line(std::string_view line) {
  const std::string_view verb = before(line, " ");
  if (verb != "add" && verb != "erase" && verb != "hide") {
    throw InputError("expected add, erase or hide");
  }
  Post post = parse_post(after(line, " "));
  if (verb == "add") return post;
  return Erasure{key_of_user(post.user), std::time(nullptr)};
}

}  // namespace

Journal read_journal(const std::filesystem::path& file) {
  const std::string text = read_text(file, SIZE_MAX);
  const std::vector<std::string_view> lines =
      split(std::string_view(text).substr(0, text.rfind('\n') + 1), '\n');
  if (lines.empty() || lines[0] != kJournalHeader) {
    throw InputError("{} does not start with '{}': it is of another format or version",
                     file.string(), kJournalHeader);
  }
  Journal journal{.checksum = checksum_of(text)};
  for (size_t line = 1; line < lines.size(); ++line) {
    try {
      journal.entries.push_back(entry_of(change_on_line(lines[line])));
    } catch (const InputError& error) {
      throw InputError("{}:{}: {}", file.string(), line + 1, error.message());
    }
  }
  return journal;
}

}  // namespace hastu::state
