-- What every avatar script begins with. PREFIX, GENERATION, LIVE and RECLAIMING are set above it.
-- A record begins with its owner, version and id, four bytes each.
local call, sub = redis.call, string.sub
local AVATARS, OWNERS, CLOCK = PREFIX .. 'avatars', PREFIX .. 'owners', PREFIX .. 'clock'
local DONE, WAIT, FENCED = 0, 1, 2
local CHUNK = 1000 -- unpack() cannot spread many thousand values

if call('GET', GENERATION) ~= ARGV[1] then return {WAIT} end

local function number_at(bytes, place) return (struct.unpack('<I4', bytes, place)) end
local function owned(owner) return PREFIX .. 'owned:' .. owner end
local function pending(owner) return PREFIX .. 'pending:' .. owner end
local function reclaiming() return call('EXISTS', RECLAIMING) == 1 end

local known_live = {}
local function live(owner)
  if known_live[owner] == nil then known_live[owner] = call('SISMEMBER', LIVE, owner) == 1 end
  return known_live[owner]
end

-- The first of `count` numbers above all given so far. They follow the time in microseconds, so
-- they still rise after Redis has come back empty.
local function stamps(count)
  local now = call('TIME')
  local first = math.max(tonumber(call('GET', CLOCK) or 0) + 1, now[1] * 1000000 + now[2])
  call('SET', CLOCK, string.format('%.0f', first + count - 1))
  return first
end

-- The one place where an owner changes. Owner 0 is nobody: the avatar is out of the world.
local function store_owned(record, from, to, version)
  local id = sub(record, 9, 12)
  record = struct.pack('<I4I4', to, version) .. sub(record, 9)
  call('HSET', AVATARS, id, record)
  if from ~= 0 then
    call('SREM', owned(from), id)
    call('SREM', pending(from), id)
  end
  if to ~= 0 then
    call('SADD', owned(to), id)
    call('SADD', pending(to), id)
    call('SADD', OWNERS, to)
  end
  return record
end
