-- For wrk with one thread. Its argument is the body that every answer must have.
require("answers")

local body

function init(args)
  body = args[1]
end

function is_right(status, text)
  return status == 200 and text == body
end
