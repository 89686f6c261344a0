-- Ends wrk's output with: answers, microseconds, wrong answers and socket errors.
local worker

function setup(thread) worker = thread end

function init(args) expected, wrong = args[1], 0 end

function response(status, _, body)
  if status ~= 200 or body ~= expected then wrong = wrong + 1 end
end

function done(summary)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  print(string.format("%d %d %d", summary.requests, summary.duration, worker:get("wrong") + failed))
end
