#include "embedding/dumps.h"

#include "core/error.h"
#include "core/files.h"
#include "embedding/rig.h"
#include "support/fixtures.h"
#include "support/message_of.h"

namespace hastu::test {
namespace {

using namespace embedding;
using Paths = std::vector<std::filesystem::path>;

const TableConfig kConfig{.width = 3,
                          .capacity = 40,
                          .eviction = Eviction::kLfu,
                          .admission_threshold = 2,
                          .counter_capacity = 50};

TableConfig with_optimizer(Optimizer optimizer) {
  TableConfig config = kConfig;
  config.optimizer = optimizer;
  return config;
}

void train(TableRig& rig, int first, int steps) {
  for (int step = first; step < first + steps; ++step) rig.train(skewed_keys(60, 300, step), step);
}

class Dumps : public OnDevice {
 protected:
  Paths in_folder(const std::vector<std::string>& names) const {
    Paths paths(names.size());
    for (size_t index = 0; index < names.size(); ++index) paths[index] = folder / names[index];
    return paths;
  }

  Snapshot loaded(const std::vector<std::string>& names,
                  const TableConfig& config = kConfig) const {
    Table table(device(), config);
    DumpChain().load(table, in_folder(names));
    return table.export_snapshot();
  }

  // Without the folder's name.
  std::string refused(const std::vector<std::string>& names,
                      const TableConfig& config = kConfig) const {
    const std::string message = message_of([&] { loaded(names, config); });
    return message.substr(message.rfind('/') + 1);
  }

  ScratchFolder folder;
};
INSTANTIATE_TEST_SUITE_P(, Dumps, kEachDevice, path_name);

TEST_P(Dumps, ContinueLikeAnUnbrokenRun) {
  for (const Optimizer optimizer :
       {Optimizer::kSgd, Optimizer::kAdam, Optimizer::kRowwiseAdagrad}) {
    TableRig unbroken(device(), with_optimizer(optimizer));
    train(unbroken, 0, 10);
    DumpChain().write_full(unbroken.table(), folder / "0");
    TableRig resumed(Device::cpu(), with_optimizer(optimizer), 7);
    DumpChain().load(resumed.table(), {folder / "0"});
    const int64_t evicted = resumed.table().counts().evicted;
    for (TableRig* rig : {&unbroken, &resumed}) train(*rig, 10, 10);
    EXPECT_GT(resumed.table().counts().evicted, evicted);
    EXPECT_TRUE(resumed.table().export_snapshot() == unbroken.table().export_snapshot());
  }
}

TEST_P(Dumps, BasePlusDeltasGiveTheExactTable) {
  TableRig rig(device(), kConfig);
  DumpChain chain;
  chain.write_full(rig.table(), folder / "0");
  std::vector<std::string> names{"0"};
  const auto add_delta = [&] {
    names.push_back(std::to_string(names.size()));
    chain.write_delta(rig.table(), folder / names.back());
    EXPECT_TRUE(loaded(names) == rig.table().export_snapshot()) << names.back();
    return SafetensorsFile(folder / names.back());
  };
  train(rig, 0, 10);
  add_delta();
  const Snapshot earlier = rig.table().export_snapshot();
  train(rig, 10, 3);
  EXPECT_GT(add_delta().tensor("removed_keys").elements(), 0);
  EXPECT_EQ(add_delta().tensor("keys").elements(), 0);

  rig.look_up({0, 1});
  EXPECT_EQ(add_delta().tensor("rows").shape(), (Shape{2, 3}));
  rig.update(gradient_values(6, 1));  // of a look-up from before the dump
  add_delta();
  rig.table().import_snapshot(earlier);
  add_delta();

  for (const Optimizer optimizer : {Optimizer::kAdam, Optimizer::kSgd}) {
    rig = TableRig(device(), with_optimizer(optimizer));
    chain = {};
    chain.load(rig.table(), in_folder(names));
    rig.train({0});
    names.push_back(std::to_string(names.size()));
    chain.write_delta(rig.table(), folder / names.back());
    EXPECT_TRUE(loaded(names, with_optimizer(optimizer)) == rig.table().export_snapshot());
  }
}

TEST_P(Dumps, RefuseGapsWrongOrderOtherTablesAndDamage) {
  for (const std::string name : {"a", "b"}) {
    TableRig rig(device(), kConfig);
    DumpChain chain;
    EXPECT_EQ(message_of([&] { chain.write_delta(rig.table(), folder / "x"); }),
              "an incremental dump must follow a full dump or a load");
    train(rig, name[0], 9);
    chain.write_full(rig.table(), folder / (name + "0"));
    EXPECT_THROW(chain.write_delta(rig.table(), folder / ("./" + name + "0")), InputError);
    for (const char* number : {"1", "2"}) {
      train(rig, *number, 1);
      EXPECT_THROW(chain.write_delta(rig.table(), folder / "a0/under-a-file"), Error);
      chain.write_delta(rig.table(), folder / (name + number));
    }
    EXPECT_TRUE(loaded({name + "0", name + "1", name + "2"}) == rig.table().export_snapshot());
  }
  EXPECT_EQ(refused({"a0", "a2"}), "a2 is delta 2, but delta 1 must come here");
  EXPECT_EQ(refused({"a1", "a0"}), "a1 is delta 1, but a full dump must come here");
  EXPECT_EQ(refused({"a0", "a1", "a1"}), "a1 is delta 1, but delta 2 must come here");
  EXPECT_EQ(refused({"a0", "b1"}), "b1 is a delta of another table or another dump");

  std::string bytes = read_text(folder / "a0", 1 << 20);
  bytes[bytes.size() - 3] ^= 1;
  folder.write("damaged", bytes);
  EXPECT_EQ(refused({"damaged"}), "damaged is damaged: its contents do not match its id");
  write_safetensors(folder / "other", {});
  EXPECT_EQ(refused({"other"}), "other is not a dump of an embedding table");

  EXPECT_EQ(refused({"a0"}, {.width = 4, .capacity = 40}),
            "a0: the saved rows have width 3, but the table's is 4");
  EXPECT_EQ(refused({"a0"}, {.width = 3, .capacity = 39}),
            "a0: 40 keys were saved, but the table's capacity is 39");
  EXPECT_EQ(refused({"a0"}, with_optimizer(Optimizer::kRowwiseAdagrad)),
            "a0: the saved state is Adam's, but the table's optimiser is row-wise Adagrad");
  EXPECT_EQ(loaded({"a0"}, {.width = 3, .capacity = 99, .optimizer = Optimizer::kSgd}).rows,
            loaded({"a0"}).rows);
}

TEST(StoredSnapshot, IsReadBackOrRefusedWithItsFault) {
  const Snapshot good{.keys = {-1, 5}, .rows = {1, 2}, .last_uses = {1, 2}, .batches = 2};
  const auto read_back = [](const Snapshot& snapshot, const NamedTensors& overrides = {}) {
    NamedTensors tensors;
    add_tensors(snapshot, "items.", tensors);
    for (const auto& [name, tensor] : overrides) tensors[name] = tensor;
    return read_snapshot(tensors, "items.");
  };
  EXPECT_TRUE(read_back(good) == good);
  const auto fault = [&](const Snapshot& bad) { return message_of([&] { read_back(bad); }); };
  EXPECT_EQ(fault({.keys = {5, 5}, .rows = {1, 2}}),
            "the table's keys must ascend, but 5 follows 5");
  EXPECT_EQ(fault({.keys = {1, 2}, .rows = {1}}), "1 values are not the rows of 2 keys");
  EXPECT_EQ(fault({.keys = {1}, .rows = {1}, .last_uses = {1}}),
            "the table's last_uses must be from 0 to 0, got 1");
  int64_t two = 2;
  const Tensor number(&two, DType::kI64, {1});
  EXPECT_EQ(message_of([&] {
              read_back(good, {{"items.version", number}});
            }),
            "the table is stored in version 2, and this hastu reads version 1");
  EXPECT_EQ(message_of([&] {
              read_back(good, {{"items.rows", number}});
            }),
            "tensor 'items.rows' must be F32, got I64");
}

}  // namespace
}  // namespace hastu::test
