// A state in Redis or Valkey, which servers on several machines share.
#pragma once

#include <memory>
#include <string_view>

#include "state/store.h"

namespace hastu::state {

std::unique_ptr<Store> open_redis_store(std::string_view url);

}  // namespace hastu::state
