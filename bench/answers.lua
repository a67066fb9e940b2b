-- For wrk with one thread: counts the right and the wrong answers, and prints them as JSON.
-- A script that uses it sets `is_right(status, text)`. One that ends the run itself also sets `us`,
-- the time that it took, and `unanswered`.
local only_thread
right, wrong, sample = 0, 0, ""

function setup(thread)
  only_thread = thread
end

function response(status, _, text)
  if is_right(status, text) then
    right = right + 1
  else
    wrong, sample = wrong + 1, status .. " " .. text
  end
end

function done(summary, latency)
  local errors = summary.errors
  local lost = errors.connect + errors.read + errors.write + errors.timeout + (only_thread:get("unanswered") or 0)
  io.stderr:write(only_thread:get("sample"))
  print(string.format('{"right":%d,"wrong":%d,"us":%d,"p50":%d,"p99":%d}', only_thread:get("right"),
    only_thread:get("wrong") + lost, only_thread:get("us") or summary.duration,
    latency:percentile(50), latency:percentile(99)))
end
