-- The start of every script on entities. scripts.py defines the key names, owners and field
-- offsets above it. A record begins with its owner, version and id, four bytes each.
local call, sub, pack = redis.call, string.sub, struct.pack
local DONE, WAIT, FENCED, REWOUND = 0, 1, 2, 3
local CHUNK = 1000 -- unpack() cannot spread many thousand values

-- Operators' calls name no generation: they hold in any.
if ARGV[1] ~= ANY_GENERATION and call('GET', GENERATION) ~= ARGV[1] then return {WAIT} end
if call('EXISTS', MIGRATING) == 1 then return {WAIT} end

local function number_at(bytes, place) return (struct.unpack('<I4', bytes, place)) end
local function owned(owner) return PREFIX .. 'owned:' .. owner end
local function pending(owner) return PREFIX .. 'pending:' .. owner end
local function mailbox(id) return PREFIX .. 'mail:' .. number_at(id, 1) end
local function sent_keys(id) return PREFIX .. 'sent:' .. number_at(id, 1) end
local function reclaiming() return call('EXISTS', RECLAIMING) == 1 end
local function is_server(owner) return owner ~= NO_OWNER and owner ~= SET_ASIDE end

-- Whether rows written with `schema` can be stored. It is stored if Redis has none.
local function accepts(schema)
  return call('SETNX', SCHEMA, schema) == 1 or call('GET', SCHEMA) == schema
end

-- A copy of `text` with `bytes` written at `place`.
local function with_bytes(text, place, bytes)
  return sub(text, 1, place - 1) .. bytes .. sub(text, place + #bytes)
end

local known_live = {}
local function live(owner)
  if known_live[owner] == nil then known_live[owner] = call('SISMEMBER', LIVE, owner) == 1 end
  return known_live[owner]
end

-- An entity's record, or false. A record of format 1 gets the longer head, as in records.py.
local function load(id)
  local record = call('HGET', AVATARS, id)
  if not record or #record % 8 ~= 0 then return record end
  local added = string.rep('\0', HEAD_SIZE - OLD_HEAD_SIZE)
  return sub(record, 1, OLD_HEAD_SIZE) .. added .. sub(record, OLD_HEAD_SIZE + 1)
end

-- The first of `count` numbers that are higher than all given out so far.
local function stamps(count) return call('INCRBY', LAST_STAMP, count) - count + 1 end

-- The one place where an owner changes.
local function store_owned(record, from, to, version)
  local id = sub(record, 9, 12)
  record = pack('<I4I4', to, version) .. sub(record, 9)
  if is_server(from) then
    call('SREM', owned(from), id)
    call('SREM', pending(from), id)
  elseif from == NO_OWNER then
    call('ZREM', LOGGED_OUT, id)
  end
  if is_server(to) then
    call('SADD', owned(to), id)
    call('SADD', pending(to), id)
    call('SADD', OWNERS, to)
  else
    record = with_bytes(record, AWAY_AT, pack('<I4', 0)) -- the next login has its own grace period
  end
  call('HSET', AVATARS, id, record)
  return record
end

local function on_probation(record)
  return with_bytes(record, PROBATION_AT, pack('<I2', PROBATION_MS))
end

-- A message is a 7-byte stamp, a type, a sender, a receiver and a body; see protocol/mail.py.
local function is_unread(message, record)
  return struct.unpack('<I7', message) > struct.unpack('<I8', record, CURSOR_AT)
end

local owners_to_wake = {}

-- Puts a message in its receiver's mailbox. Returns false if there is no such entity.
local function post(message)
  local receiver = sub(message, 13, 16)
  local stored = call('HGET', AVATARS, receiver)
  if not stored then return false end
  call('RPUSH', mailbox(receiver), pack('<I7', stamps(1)) .. sub(message, 8))
  local owner = number_at(stored, 1)
  if is_server(owner) then
    call('SADD', pending(owner), receiver)
    owners_to_wake[owner] = true
  end
  return true
end

-- Returns a message to its sender, unless it has been returned before.
local function bounce(message)
  local type_byte, sender, receiver = struct.unpack('<BI4I4', message, 8)
  if type_byte < RETURNED then
    post(pack('<I7BI4I4', 0, type_byte + RETURNED, receiver, sender) .. sub(message, 17))
  end
end

-- Deletes an entity. The messages that `record` has not read go back to their senders.
local function remove(record)
  local id, owner = sub(record, 9, 12), number_at(record, 1)
  call('HDEL', AVATARS, id)
  call('SREM', owned(owner), id)
  call('SREM', pending(owner), id)
  if number_at(id, 1) < FIRST_UNSAVED_ID then call('SADD', REMOVED_CHARACTERS, id) end
  for _, message in ipairs(call('LRANGE', mailbox(id), 0, -1)) do
    if is_unread(message, record) then bounce(message) end
  end
  call('DEL', mailbox(id), sent_keys(id))
end
