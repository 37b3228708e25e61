-- Arguments: method, path, body, text that each reply must hold, file of values, idempotency key.
-- In the path, body and key, @value is a random line of the file, @count counts up and @amount is random.
-- Lines of the form `API_KEY<tab>value` are taken in turn instead, each sent with its own API key.
local values, count = {}, 0
local method, path, body, expected, key, keyed, start
wrong = 0

function init(args)
  method, path, body, expected, key = args[1], args[2], args[3], args[4], args[6]
  for line in io.lines(args[5]) do values[#values + 1] = line end
  math.randomseed(os.time())
  keyed = values[1]:find("\t") ~= nil
  -- Each round goes on elsewhere, so that short rounds reach every line.
  start = math.random(#values)
end

function request()
  count = count + 1
  local fill = { value = values[math.random(#values)], count = count, amount = math.random(100000) }
  if keyed then
    local secret, value = values[(start + count) % #values + 1]:match("(.*)\t(.*)")
    wrk.headers["authorization"], fill.value = "Bearer " .. secret, value
  end
  if key ~= "" then wrk.headers["Idempotency-Key"] = key:gsub("@(%a+)", fill) end
  return wrk.format(method, (path:gsub("@(%a+)", fill)), nil, body ~= "" and body:gsub("@(%a+)", fill) or nil)
end

function response(status, _, text)
  if status > 299 or not text:find(expected, 1, true) then wrong = wrong + 1 end
end

local threads = {}
function setup(thread) threads[#threads + 1] = thread end

function done(summary, latency)
  local failed = summary.errors.connect + summary.errors.read + summary.errors.write + summary.errors.timeout
  for _, thread in ipairs(threads) do failed = failed + thread:get("wrong") end
  io.write(string.format('{"requests":%d,"microseconds":%d,"failed":%d,"p50":%d,"p99":%d}\n',
    summary.requests, summary.duration, failed, latency:percentile(50), latency:percentile(99)))
end
