-- For wrk with one thread. It sends requests for some seconds, or until it has sent enough, and ends
-- the run at the last answer: so all the work that an engine was given is counted and checked.
-- In the path, the body and the input, # stands for the request's number. The numbers follow `base`,
-- and have as many digits. In the path and the body, ~ stands for 32 random hex digits.
require("answers")
local ffi = require("ffi")
ffi.cdef([[
  struct timespec { long seconds, nanoseconds; };
  int clock_gettime(int, struct timespec *);
  int getpid(void);
  int kill(int, int);
]])

local CLOCK_MONOTONIC, SIGINT = 1, 2
local RANDOM_GAP = ("~"):rep(32)
local kind, base, most, longest_us, before, after, began, has_random
local pieces, answered, time = {}, {}, ffi.new("struct timespec")
local issued = -1 -- wrk makes one request only to look at it.
us, unanswered = 0, -1

-- What a workflow adds to its input.
local added = {
  steps = function(n)
    return string.format(',"a":%d,"b":%d,"c":%d}', n + 1, (n + 1) * 2, (n + 1) * 2 + 3)
  end,
  calls = function(n)
    return string.format(',"a":"%da","b":"%dab","c":"%dabc"}', n, n, n)
  end,
}

local function now_us()
  ffi.C.clock_gettime(CLOCK_MONOTONIC, time)
  return tonumber(time.seconds) * 1e6 + tonumber(time.nanoseconds) / 1e3
end

local function random_digits()
  local random, top = math.random, 0xffffffff
  return string.format("%08x%08x%08x%08x", random(0, top), random(0, top), random(0, top), random(0, top))
end

function init(args)
  local path, body, input = args[1], args[2], args[3]
  kind, base, most, longest_us = args[4], tonumber(args[5]), tonumber(args[6]), args[7] * 1e6
  before, after = input:match("^(.*)#(.*)}$")
  wrk.headers["Content-Type"] = "application/json"
  -- Gaps of the final width give the right Content-Length.
  local gaps = { ["#"] = ("#"):rep(#tostring(base)), ["~"] = RANDOM_GAP }
  local template = wrk.format("POST", (path:gsub("[#~]", gaps)), nil, (body:gsub("[#~]", gaps)))
  for piece in template:gmatch("[^#]+") do
    pieces[#pieces + 1] = piece
  end
  has_random = template:find("~", 1, true)
  math.randomseed(base)
end

local function is_over()
  return issued == most or us >= longest_us
end

function request()
  if is_over() then
    return "" -- The connection falls silent.
  end
  issued, unanswered = issued + 1, unanswered + 1
  if issued == 1 then
    began = now_us()
  end
  local text = table.concat(pieces, tostring(base + issued))
  return has_random and (text:gsub(RANDOM_GAP, random_digits)) or text
end

local function is_result(text)
  local n = tonumber(text:match("^%d+", #before + 1))
  if not n or n <= base or n > base + issued or answered[n - base] then
    return false
  end
  answered[n - base] = true
  return text == before .. n .. after .. added[kind](n)
end

function is_right(status, text)
  us, unanswered = now_us() - began, unanswered - 1
  if unanswered == 0 and is_over() then
    ffi.C.kill(ffi.C.getpid(), SIGINT) -- The only way to make wrk stop early, and report.
  end
  if kind == "accepted" then
    return status == 202 and not text:find("PreviouslyAccepted", 1, true)
  end
  return status == 200 and is_result(text)
end
