-- A script for wrk: each request asks `hastu serve` for the top 10 of a random user.
-- Users are named 1 to N, which comes after `--`; the default is MovieLens-1M's.
local requests = {}
local threads = 0

function setup(thread)
  threads = threads + 1
  thread:set("seed", threads)
end

function init(args)
  math.randomseed(seed)
  for user = 1, tonumber(args[1] or 6040) do
    requests[user] = wrk.format("POST", "/v1/recommend", nil, '{"user":"' .. user .. '","top":10}')
  end
end

function request()
  return requests[math.random(#requests)]
end
