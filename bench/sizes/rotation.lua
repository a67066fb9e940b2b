-- For wrk with one thread: sends the requests of a file in turn. Each line has a path, and names and
-- values of headers, between tabs. The arguments are that file, a body to POST or "" to GET, and the
-- status and a part of the text of a right answer.
require("answers")

local requests, sent = {}, 0
local status, part

function init(args)
  local body = args[2] ~= "" and args[2] or nil
  status, part = tonumber(args[3]), args[4]
  for line in io.lines(args[1]) do
    local path, rest = line:match("^([^\t]+)(.*)")
    local headers = {}
    for name, value in rest:gmatch("\t([^\t]+)\t([^\t]+)") do
      headers[name] = value
    end
    requests[#requests + 1] = wrk.format(body and "POST" or "GET", path, headers, body)
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function is_right(given, text)
  return given == status and (text or ""):find(part, 1, true) ~= nil
end
