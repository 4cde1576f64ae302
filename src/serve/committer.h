// The thread that talks to the state, so that no query waits for a disk or a network. It stores all
// the changes that are waiting in one group commit, and then reads what is new. So a server learns
// of its own changes as it does of other servers', and all apply them in one order.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "serve/batch_queue.h"
#include "state/store.h"

namespace hastu::serve {

class Committer {
 public:
  struct Write {
    std::vector<state::Change> changes;
    std::function<void(std::exception_ptr)> done;
    std::exception_ptr error;  // set by the committer
  };

  struct News {
    std::vector<state::Record> records;  // in order
    std::vector<Write> writes;           // to be answered: each has failed, or has been read back
    std::string fault;                   // why the state cannot be read, or empty
  };

  // It reads on from `position`. `deliver` is called on its thread, and must not throw.
  Committer(std::unique_ptr<state::Store> store, state::Position position, size_t max_queue,
            std::function<void(News)> deliver);
  ~Committer() { queue_.close(); }  // stores and delivers what is queued

  // A write that has failed already keeps its own error.
  static void fail_all(std::vector<Write>& writes, const std::string& reason);

  Admission offer(Write& write, Timeout timeout) { return queue_.offer(write, timeout); }

  state::Position position() const;  // up to which it has read

 private:
  void work();
  void store(std::vector<Write>& writes);
  void read(News& news);

  const std::unique_ptr<state::Store> store_;
  const std::function<void(News)> deliver_;
  BatchQueue<Write> queue_;

  mutable std::mutex mutex_;
  state::Position position_;

  std::jthread thread_;
};

}  // namespace hastu::serve
