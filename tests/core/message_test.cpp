#include "core/message.h"

#include <gtest/gtest.h>

#include "core/error.h"

namespace hastu {
namespace {

std::optional<std::string> as_keyword(const Term& term) {
  if (term.kind != Term::Kind::kOption) return std::nullopt;
  return term.name + '=' + term.value;
}

TEST(Message, SpellsOptionsAsFlagsUnlessAFaceDoesOtherwise) {
  const Message message("{1} of {0}: {2}, {3}", 7, Argument("q"), option("time_format", "unix"),
                        switch_on("resume"));
  EXPECT_EQ(message.text(), "q of 7: --time-format unix, --resume");
  EXPECT_EQ(message.text(as_keyword), "q of 7: time_format=unix, --resume");
  EXPECT_EQ(option("columns", "label=rating>=4").text(), "--columns 'label=rating>=4'");
}

TEST(Message, LeavesAUsersTextAsItIs) {
  const std::string path = "{} {0} --device cpu.csv";
  const InputError inner("{} needs {}", path, option("device", "cpu"));
  const InputError outer("{}: {}", path, inner.message());
  EXPECT_EQ(outer.what(), path + ": " + path + " needs --device cpu");
  EXPECT_EQ(outer.message().text(as_keyword), path + ": " + path + " needs device=cpu");
  EXPECT_EQ(InputError(path).what(), path);
}

}  // namespace
}  // namespace hastu
