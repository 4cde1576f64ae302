#include "store/attributes.h"

#include <gtest/gtest.h>

#include "data/items/attribute_reader.h"
#include "support/fixtures.h"

namespace hastu::store {
namespace {

TEST(StoredAttributes, ComeBackWhole) {
  const test::ScratchFolder folder;
  const data::AttributeTable table = data::read_attributes(folder.write(
      "items.csv", "item,title,tags,price,vector,unused\na,A ball,x|y,0.1,[0.5 1],\nb,,y,,,\n"));
  FileWriter writer;
  add_attributes(writer, "items", table);
  writer.write(folder / "file", kExportFormat, {});

  const StoredFile file(folder / "file", kExportFormat);
  EXPECT_EQ(read_attributes(file, "items"), table);
  EXPECT_TRUE(read_attributes(file, "users").empty());
}

TEST(StoredAttributes, Version1Opens) {
  const data::AttributeTable table =
      read_items(HASTU_SOURCE_DIR "/tests/stored/items_1.safetensors");
  EXPECT_EQ(describe(table),
            "2 rows: shelf (category, 1 value), price (number), tags (tags, 2 values), vector "
            "(vector of 2)");
  EXPECT_EQ(table.columns[1].numbers, (std::vector{2.5, 3.0}));
}

}  // namespace
}  // namespace hastu::store
