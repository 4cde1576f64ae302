// There are three keys, and each operation is one script, which Redis runs without interruption.
//
//   summary   a hash: version, state, sequence
//   records   a sorted set of SUBJECT SEQUENCE BODY, scored by the sequence
//   subjects  a sorted set of SUBJECT SEQUENCE, in the order of that text
//
// A subject has 32 digits and a sequence 16. A stream would not do, since it only marks an entry as
// deleted, and keeps its bytes.
#include "state/redis_store.h"

#include <chrono>

#include "core/text.h"
#include "state/redis.h"

namespace hastu::state {
namespace {

constexpr std::string_view kRedisVersion = "1";
constexpr size_t kSubjectDigits = 32;
constexpr size_t kSequenceDigits = 16;
constexpr std::chrono::seconds kBetweenSettingsChecks(1);

// Each script is given the position that the caller has seen, and returns the version and the end.
// It changes nothing unless it is of this version and goes on from that position.
constexpr const char* kPrologue = R"(
local summary, records, subjects = KEYS[1], KEYS[2], KEYS[3]
local found = redis.call('HMGET', summary, 'version', 'state', 'sequence')
local version, state, sequence = found[1] or ARGV[1], found[2] or '', tonumber(found[3] or 0)
if version ~= ARGV[1] or (ARGV[2] ~= '' and (state ~= ARGV[2] or sequence < tonumber(ARGV[3]))) then
  return {version, state, sequence}
end
)";

constexpr const char* kReadScript = R"(
return {version, state, sequence,
        redis.call('ZRANGEBYSCORE', records, '(' .. ARGV[4], '+inf', 'LIMIT', 0, ARGV[5])}
)";

// Out of memory, Redis refuses a script's first write and no later one.
constexpr const char* kAppendScript = R"(
if state == '' then state = ARGV[4] end
redis.call('HSET', summary, 'version', version, 'state', state, 'sequence',
           string.format('%d', sequence + (#ARGV - 4) / 3))
for place = 5, #ARGV, 3 do
  local subject = ARGV[place]
  if ARGV[place + 1] == 'replaces' then
    local first, last = '[' .. subject, '(' .. subject .. ':'
    for _, key in ipairs(redis.call('ZRANGEBYLEX', subjects, first, last)) do
      redis.call('ZREMRANGEBYSCORE', records, key:sub(33), key:sub(33))
    end
    redis.call('ZREMRANGEBYLEX', subjects, first, last)
  end
  sequence = sequence + 1
  local number = string.format('%016d', sequence)
  redis.call('ZADD', records, number, subject .. number .. ARGV[place + 2])
  redis.call('ZADD', subjects, 0, subject .. number)
end
return {version, state, sequence}
)";

constexpr const char* kRemoveScript = R"(
for place = 4, #ARGV do
  for _, record in ipairs(redis.call('ZRANGEBYSCORE', records, ARGV[place], ARGV[place])) do
    redis.call('ZREM', subjects, record:sub(1, 48))
    redis.call('ZREMRANGEBYSCORE', records, ARGV[place], ARGV[place])
  end
end
return {version, state, sequence}
)";

class RedisStore : public Store {
 public:
  explicit RedisStore(const RedisUrl& url)
      : Store(url.text()), prefix_('{' + url.name + "}:"), redis_(url) {}

  void append(std::span<const Entry> entries) override {
    check_durable();
    std::vector<std::string> arguments{new_state_id()};
    for (const Entry& entry : entries) {
      arguments.insert(arguments.end(),
                       {entry.subject, entry.replaces ? "replaces" : "adds", entry.body});
    }
    run(kAppendScript, arguments);
  }

 private:
  Page read_page(int64_t after) override {
    const std::vector<std::string> records =
        run(kReadScript, {std::to_string(after), std::to_string(kPageRecords)});
    Page page{.end = seen()};
    for (const std::string& record : records) {
      if (record.size() < kSubjectDigits + kSequenceDigits) damaged();
      page.bodies.emplace_back(number_in(record.substr(kSubjectDigits, kSequenceDigits)),
                               record.substr(kSubjectDigits + kSequenceDigits));
    }
    return page;
  }

  void remove(std::span<const int64_t> sequences) override {
    std::vector<std::string> arguments;
    for (const int64_t sequence : sequences) arguments.push_back(std::to_string(sequence));
    run(kRemoveScript, arguments);
  }

  // Returns what the script gives after the end.
  std::vector<std::string> run(const char* script, const std::vector<std::string>& arguments) {
    if (!redis_.is_connected()) next_check_ = {};
    std::vector<std::string> command{"EVAL", std::string(kPrologue) + script, "3"};
    for (const char* key : {"summary", "records", "subjects"}) command.push_back(prefix_ + key);
    command.insert(command.end(),
                   {std::string(kRedisVersion), seen().state, std::to_string(seen().sequence)});
    command.insert(command.end(), arguments.begin(), arguments.end());
    std::vector<std::string> reply = redis_.call(command);
    if (reply.size() < 3) damaged();
    if (reply[0] != kRedisVersion) {
      throw InputError("the state in {} is of version {}, and this hastu reads up to {}", name(),
                       cite(reply[0]), kRedisVersion);
    }
    check_continues({reply[1], number_in(reply[2])});
    reply.erase(reply.begin(), reply.begin() + 3);
    return reply;
  }

  // Throws unless the server keeps what it stores. It asks INFO: hosted services forbid CONFIG.
  void check_durable() {
    const auto now = std::chrono::steady_clock::now();
    if (redis_.is_connected() && now < next_check_) return;
    const std::string settings = redis_.call({"INFO"}).at(0);
    if (!contains(settings, "\naof_enabled:1")) {
      throw Unavailable("{} would lose changes when it restarts; set 'appendonly yes' there",
                        name());
    }
    if (contains(settings, "\nmaxmemory_policy:allkeys") &&
        !contains(settings, "\nmaxmemory:0\r")) {
      throw Unavailable("{} may evict the state; set 'maxmemory-policy noeviction' there", name());
    }
    next_check_ = now + kBetweenSettingsChecks;
  }

  int64_t number_in(const std::string& text) const {
    const std::optional<int64_t> number = parse_as<int64_t>(text);
    if (!number) damaged();
    return *number;
  }

  [[noreturn]] void damaged() const {
    throw InputError("the state in {} is damaged: its keys hold something else", name());
  }

  std::string prefix_;  // the braces keep the keys on one node of a cluster
  Redis redis_;
  std::chrono::steady_clock::time_point next_check_;
};

}  // namespace

std::unique_ptr<Store> open_redis_store(std::string_view url) {
  return std::make_unique<RedisStore>(RedisUrl::parse(url));
}

}  // namespace hastu::state
