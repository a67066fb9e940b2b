-- For wrk with one thread. Its arguments are the path and the body. In the path, # stands for an id
-- that no other request has; in the body, for the request's number.
-- A right answer is the body with a, b and c added, for a number that has not been answered before.
require("answers")

local path, body, run
local issued, answered = 0, {}

function init(args)
  path, body, run = args[1], args[2], args[3]
  wrk.headers["Content-Type"] = "application/json"
end

function request()
  issued = issued + 1
  return wrk.format("POST", (path:gsub("#", run .. issued)), nil, (body:gsub("#", issued)))
end

function is_right(status, text)
  local n = tonumber(text:match('^{"n":(%d+)'))
  if status ~= 200 or not n or n > issued or answered[n] then
    return false
  end
  answered[n] = true
  local added = string.format(',"a":%d,"b":%d,"c":%d}', n + 1, (n + 1) * 2, (n + 1) * 2 + 3)
  return text == body:gsub("#", n):sub(1, -2) .. added
end
