#include "serve/committer.h"

#include <algorithm>
#include <iterator>

#include "infer/request.h"

namespace hastu::serve {
namespace {

constexpr size_t kMostWritesInACommit = 1024;
constexpr std::chrono::milliseconds kBetweenReads(10);

}  // namespace

void Committer::fail_all(std::vector<Write>& writes, const std::string& reason) {
  for (Write& write : writes) {
    if (!write.error) write.error = std::make_exception_ptr(Error(reason));
  }
}

Committer::Committer(std::unique_ptr<state::Store> store, state::Position position,
                     size_t max_queue, std::function<void(News)> deliver)
    : store_(std::move(store)),
      deliver_(std::move(deliver)),
      queue_({.max_batch = kMostWritesInACommit, .max_wait = {}, .max_queue = max_queue}),
      position_(std::move(position)),
      thread_([this] { work(); }) {}

state::Position Committer::position() const {
  const std::scoped_lock lock(mutex_);
  return position_;
}

void Committer::work() {
  for (std::string fault; !queue_.is_done();) {
    News news{.writes = queue_.take(kBetweenReads)};
    store(news.writes);
    read(news);
    if (news.records.empty() && news.writes.empty() && news.fault == fault) continue;
    fault = news.fault;
    deliver_(std::move(news));
  }
}

void Committer::store(std::vector<Write>& writes) {
  std::vector<state::Entry> entries;
  for (Write& write : writes) {
    const size_t before = entries.size();
    try {
      std::ranges::transform(write.changes, std::back_inserter(entries), state::entry_of);
    } catch (const InputError& error) {
      entries.resize(before);
      write.error = std::make_exception_ptr(infer::Refusal("", error.message()));
    }
    write.changes.clear();
  }
  try {
    if (!entries.empty()) store_->append(entries);
  } catch (const std::exception& error) {
    fail_all(writes, error.what());
  }
}

// A change that was stored but cannot be read back is not yet in force, so its write fails.
void Committer::read(News& news) {
  state::Position end = position();
  try {
    end = store_->read(end.sequence, [&](state::Record record) {
      end.sequence = record.sequence;
      news.records.push_back(std::move(record));
    });
  } catch (const std::exception& error) {
    news.fault = error.what();
    fail_all(news.writes, news.fault);
  }
  const std::scoped_lock lock(mutex_);
  position_ = std::move(end);
}

}  // namespace hastu::serve
