-- A cell server's batch; see batches.py. It writes the records, and then the effects of those
-- entities whose record was accepted. It returns the entities that need the server's attention.
local me, number, kind = tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local confirmed, last_stamp, now, schema = tonumber(ARGV[5]), tonumber(ARGV[6]), ARGV[7], ARGV[8]
local FIRST_SECTION = 9
local STAMP_GAP = 1e9 -- more than Redis can have given out unknown to a server
local MAIL_AT_ONCE = 256
local counters = PREFIX .. 'counters:' .. me

if not live(me) then return {FENCED} end
if kind ~= 'reclaim' and reclaiming() then return {WAIT} end
if kind == 'reclaim' and reclaiming() then call('SET', SCHEMA, schema) end
if not accepts(schema) then return {WAIT} end
-- Holds off a migration while servers run. It is renewed seldom, as each write waits for the disk.
local in_use = SCHEMA .. ':in-use'
if call('PTTL', in_use) < 3500 then call('SET', in_use, 1, 'PX', 5000) end
-- A batch can arrive late or twice. Once a later one has run, it never will.
local seen = call('HMGET', counters, 'counter', 'landed')
if number <= tonumber(seen[1] or 0) then return {WAIT} end
local landed = tonumber(seen[2] or 0)
if kind ~= 'reclaim' and landed < confirmed then return {REWOUND} end
if #ARGV >= FIRST_SECTION or kind ~= 'write' then
  local writes = #ARGV >= FIRST_SECTION or kind == 'reclaim'
  call('HSET', counters, 'counter', number, 'landed', writes and number or landed)
  call('SADD', OWNERS, me)
end

-- If Redis has lost its last stamp, skip all that it may have given out.
if last_stamp > tonumber(call('GET', LAST_STAMP) or 0) then
  call('SET', LAST_STAMP, string.format('%.0f', last_stamp + STAMP_GAP))
end

local lost, moved, is_lost, is_pending = {}, {}, {}, {}
for _, id in ipairs(call('SMEMBERS', pending(me))) do is_pending[id] = true end

-- Takes an entity for this server. A former owner finds it among its pending ones, and drops it.
local function take_back(record, stored)
  local former = stored and number_at(stored, 1) or NO_OWNER
  store_owned(record, former, me, number_at(record, 5))
  if former ~= me and live(former) then call('SADD', pending(former), sub(record, 9, 12)) end
end

local function reclaim_records(size, records)
  for at = 1, #records, size do
    local record = sub(records, at, at + size - 1)
    local stored = call('HGET', AVATARS, sub(record, 9, 12))
    if not stored or number_at(stored, 5) <= number_at(record, 5) then take_back(record, stored) end
  end
end

-- Drops the mail that a record has read. Returns whether the mailbox is now empty.
local function drop_read_mail(id, record)
  local box = mailbox(id)
  while true do
    local oldest = call('LINDEX', box, 0)
    if not oldest then return true end
    if is_unread(oldest, record) then return false end
    call('LPOP', box)
  end
end

-- Returns false if the target is a server that is not live.
local function move(id, record, target)
  if target == REMOVED then
    remove(record)
  elseif live(target) or not is_server(target) then
    store_owned(record, me, target, number_at(record, 5) + 1)
    if target == NO_OWNER then call('ZADD', LOGGED_OUT, now, id) end
    if is_server(target) and call('EXISTS', mailbox(id)) == 1 then owners_to_wake[target] = true end
  else
    return false
  end
  moved[#moved + 1] = id
  return true
end

local function write_records(size, records, targets)
  local count = #records / size
  local first_move = count - #targets / 4
  for first = 0, count - 1, CHUNK do
    local ids, writes, written = {}, {}, 0
    for i = 1, math.min(CHUNK, count - first) do
      local at = (first + i - 1) * size
      ids[i] = sub(records, at + 9, at + 12)
    end
    for i, stored in ipairs(call('HMGET', AVATARS, unpack(ids))) do
      local id, row = ids[i], first + i - 1
      local record = sub(records, row * size + 1, row * size + size)
      local refused = not stored or sub(stored, 1, 8) ~= sub(record, 1, 8)
      if refused and stored and number_at(stored, 5) < number_at(record, 5) then
        take_back(record, stored) -- Redis has lost the transfer to this server
        refused = false
      end
      if refused then
        lost[#lost + 1], is_lost[id] = id, true
      else
        if is_pending[id] and drop_read_mail(id, record) then call('SREM', pending(me), id) end
        local target = row >= first_move and number_at(targets, (row - first_move) * 4 + 1)
        if not (target and move(id, record, target)) then
          writes[written + 1], writes[written + 2], written = id, record, written + 2
        end
      end
    end
    if written > 0 then call('HSET', AVATARS, unpack(writes)) end
  end
end

local function unpadded(text) return (string.match(text, '^[^%z]*')) end

local effects = {}

function effects.send(message)
  if not post(message) then bounce(message) end
end

-- A character comes with its id, and is created only once. Any other entity gets a free id.
function effects.create(record)
  local id, owner = sub(record, 9, 12), number_at(record, 1)
  if number_at(id, 1) == 0 then
    repeat
      id = pack('<I4', FIRST_PLAYER_ID + stamps(1) % (2 ^ 32 - FIRST_PLAYER_ID))
    until call('HEXISTS', AVATARS, id) == 0
  elseif call('HEXISTS', AVATARS, id) + call('SISMEMBER', REMOVED_CHARACTERS, id) > 0 then
    return
  end
  if not live(owner) then owner = me end
  store_owned(with_bytes(record, 9, id), NO_OWNER, owner, 1)
  owners_to_wake[owner] = true
end

function effects.publish(text)
  call('XADD', OUTBOX, 'MAXLEN', '~', OUTBOX_LENGTH, '*', 'record', unpadded(text))
end

function effects.set_aside_entity(reason, id) call('HSET', ASIDE_ENTITIES, id, unpadded(reason)) end

function effects.set_aside_message(row)
  local key = string.format('%.0f', stamps(1))
  call('HSET', ASIDE_MAIL_REASONS, key, unpadded(sub(row, 1, REASON_SIZE)))
  call('HSET', ASIDE_MAIL, key, sub(row, REASON_SIZE + 1))
end

for at = FIRST_SECTION, #ARGV, 4 do
  local action, size, rows, numbers = ARGV[at], tonumber(ARGV[at + 1]), ARGV[at + 2], ARGV[at + 3]
  if kind == 'reclaim' then
    reclaim_records(size, rows)
  elseif action == 'write' then
    write_records(size, rows, numbers)
  else
    for row = 0, #rows / size - 1 do
      local author = sub(numbers, 4 * row + 1, 4 * row + 4)
      if not is_lost[author] then
        effects[action](sub(rows, row * size + 1, row * size + size), author)
      end
    end
  end
end

local found, mail, to_wake = {}, {}, {}
if kind == 'reclaim' then
  -- Redis may also have lost that an entity left. The next batch finds all that this server owns.
  call('SUNIONSTORE', pending(me), owned(me))
else
  for _, id in ipairs(call('SMEMBERS', pending(me))) do
    local record = load(id)
    if record and number_at(record, 1) == me then
      found[#found + 1] = record
      for _, message in ipairs(call('LRANGE', mailbox(id), 0, MAIL_AT_ONCE - 1)) do
        mail[#mail + 1] = message
      end
    else
      call('SREM', pending(me), id)
      lost[#lost + 1] = id
    end
  end
end
for owner in pairs(owners_to_wake) do
  if owner ~= me then to_wake[#to_wake + 1] = owner end
end
last_stamp = tonumber(call('GET', LAST_STAMP) or 0)
return {DONE, landed, last_stamp, table.concat(lost), table.concat(moved), found, mail, to_wake}
