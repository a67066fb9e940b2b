-- For wrk with one thread. Its arguments are the path, the body, the kind of answer, the input that
-- the answer repeats, a number, and how many requests to send at most. In the texts, # stands for the
-- request's number: these follow the given one, and all have as many digits as it has.
require("answers")
local ffi = require("ffi")
ffi.cdef("int getpid(void); int kill(int, int);")

local SIGINT = 2
local pieces, kind, before, after, base, most = {}
local issued, answers, answered = -1, 0, {} -- wrk makes one request only to look at it.

-- What a workflow adds to its input.
local added = {
  steps = function(n)
    return string.format(',"a":%d,"b":%d,"c":%d}', n + 1, (n + 1) * 2, (n + 1) * 2 + 3)
  end,
  calls = function(n)
    return string.format(',"a":"%da","b":"%dab","c":"%dabc"}', n, n, n)
  end,
}

function init(args)
  kind, base, most = args[3], tonumber(args[5]), tonumber(args[6])
  before, after = args[4]:match("^(.*)#(.*)}$")
  wrk.headers["Content-Type"] = "application/json"
  local gap = ("#"):rep(#args[5])
  local template = wrk.format("POST", (args[1]:gsub("#", gap)), nil, (args[2]:gsub("#", gap)))
  for piece in template:gmatch("[^#]+") do
    pieces[#pieces + 1] = piece
  end
end

function request()
  if issued == most then
    return ""
  end
  issued = issued + 1
  return table.concat(pieces, tostring(base + issued))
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
  answers = answers + 1
  if answers == most then
    ffi.C.kill(ffi.C.getpid(), SIGINT) -- The only way to end a run early, with its figures.
  end
  if kind == "accepted" then
    return status == 202 and not text:find("PreviouslyAccepted", 1, true)
  end
  return status == 200 and is_result(text)
end
