-- A cell server's batch: checkpoints, then transfers and logouts, with the gifts of all these.
-- It answers with the avatars that want the server's attention, and their mail.
local me, number, kind = tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local size, records, targets = tonumber(ARGV[5]), ARGV[6], ARGV[7]
local gift_size, gifts = tonumber(ARGV[8]), ARGV[9]
local count, counters = #records / size, PREFIX .. 'counters:' .. me

if not live(me) then return {FENCED} end
if kind ~= 'reclaim' and reclaiming() then return {WAIT} end
-- A batch can arrive late or twice. Once a later one has run, it never will.
local seen = call('HMGET', counters, 'counter', 'landed')
if number <= tonumber(seen[1] or 0) then return {WAIT} end
if count > 0 or kind == 'settle' then
  call('HSET', counters, 'counter', number, 'landed', count > 0 and number or seen[2] or 0)
  call('SADD', OWNERS, me)
end

if kind == 'reclaim' then
  for at = 1, #records, size do
    local record = sub(records, at, at + size - 1)
    local stored, version = call('HGET', AVATARS, sub(record, 9, 12)), number_at(record, 5)
    if not stored or number_at(stored, 5) <= version then
      store_owned(record, stored and number_at(stored, 1) or 0, me, version)
    end
  end
  return {DONE, 0, '', '', '', ''}
end

local function mailbox(id) return PREFIX .. 'mail:' .. number_at(id, 1) end

-- Drops the mail that a record has taken in, and says whether none is left.
local function mail_is_read(id, record)
  local cursor, box = struct.unpack('<I8', record, CURSOR_AT), mailbox(id)
  while true do
    local oldest = call('LINDEX', box, 0)
    if not oldest then return true end
    if struct.unpack('<I8', oldest) > cursor then return false end
    call('LPOP', box)
  end
end

local is_pending = {}
for _, id in ipairs(call('SMEMBERS', pending(me))) do is_pending[id] = true end

local lost, moved, is_lost = {}, {}, {}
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
    local target = row >= first_move and number_at(targets, (row - first_move) * 4 + 1)
    if not stored or sub(stored, 1, 8) ~= sub(record, 1, 8) then
      lost[#lost + 1], is_lost[id] = id, true
    else
      if is_pending[id] and mail_is_read(id, record) then call('SREM', pending(me), id) end
      if target and (target == 0 or live(target)) then
        store_owned(record, me, target, number_at(record, 5) + 1)
        moved[#moved + 1] = id
      else
        writes[written + 1], writes[written + 2], written = id, record, written + 2
      end
    end
  end
  if written > 0 then call('HSET', AVATARS, unpack(writes)) end
end

local stamp = #gifts > 0 and stamps(#gifts / gift_size)
for at = 1, #gifts, gift_size do
  local sender, receiver = sub(gifts, at + 8, at + 11), sub(gifts, at + 12, at + 15)
  if not is_lost[sender] then
    call('RPUSH', mailbox(receiver), struct.pack('<I8', stamp) .. sub(gifts, at + 8, at + gift_size - 1))
    local stored = call('HGET', AVATARS, receiver)
    local owner = stored and number_at(stored, 1) or 0
    if owner ~= 0 then call('SADD', pending(owner), receiver) end
    stamp = stamp + 1
  end
end

local found, mail = {}, {}
for i, id in ipairs(call('SMEMBERS', pending(me))) do
  found[i] = call('HGET', AVATARS, id)
  mail[i] = table.concat(call('LRANGE', mailbox(id), 0, -1))
end
local landed = tonumber(seen[2] or 0)
return {DONE, landed, table.concat(lost), table.concat(moved), table.concat(found), table.concat(mail)}
