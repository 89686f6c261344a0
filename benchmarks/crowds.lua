-- Sends the request given after `--`, with a new number for each COUNTER and a buyer's for BUYER.
local text, sent = nil, 0

function init(args) text = args[1] end

function request()
  sent = sent + 1
  return (text:gsub("COUNTER", sent):gsub("BUYER", sent % 200 + 1))
end

function done(summary)
  local errors = summary.errors
  print(summary.requests, errors.status + errors.connect + errors.read + errors.write)
end
