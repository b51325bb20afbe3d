-- An operator's request; see operations.py. Each returns 1 if it did something.
local operations = {}

-- A player's avatar waits for its next login. Any other entity goes to a live server, which hands
-- it to the owner of its cell.
function operations.release_entity(id)
  local record = load(id)
  if not record or number_at(record, 1) ~= SET_ASIDE then return 0 end
  local is_player = string.byte(record, KIND_AT) == 0 and number_at(id, 1) >= FIRST_PLAYER_ID
  local owner = is_player and NO_OWNER or tonumber(call('SRANDMEMBER', LIVE))
  if not owner then return false end
  store_owned(on_probation(record), SET_ASIDE, owner, number_at(record, 5) + 1)
  return call('HDEL', ASIDE_ENTITIES, id)
end

function operations.drop_message(key)
  call('HDEL', ASIDE_MAIL_REASONS, key)
  return call('HDEL', ASIDE_MAIL, key)
end

function operations.release_message(key)
  local message = call('HGET', ASIDE_MAIL, key)
  if message and not post(message) then bounce(message) end
  return operations.drop_message(key)
end

-- Returns 2 if the key was used for this message before, and 3 if for another.
function operations.post(message, schema, key, digest)
  if not accepts(schema) then return false end
  local keys = sent_keys(sub(message, 13, 16))
  local earlier = key ~= '' and call('HGET', keys, key)
  if earlier then return earlier == digest and 2 or 3 end
  if not post(message) then return 0 end
  if key ~= '' then call('HSET', keys, key, digest) end
  return 1
end

function operations.delete(id)
  local record = load(id)
  if not record then return 0 end
  remove(record)
  local owner, aside = number_at(record, 1), call('HGETALL', ASIDE_MAIL)
  if live(owner) then call('SADD', pending(owner), id) end -- so that its owner drops it
  for at = 1, #aside, 2 do
    if sub(aside[at + 1], 13, 16) == id then operations.release_message(aside[at]) end
  end
  call('HDEL', ASIDE_ENTITIES, id)
  call('ZREM', LOGGED_OUT, id)
  return 1
end

-- Looks at some of those who logged out before a time. Returns how many it saw, and deleted.
function operations.expire(before, limit, accounts, tokens)
  local ids, deleted = call('ZRANGEBYSCORE', LOGGED_OUT, '-inf', before, 'LIMIT', 0, limit), 0
  for _, id in ipairs(ids) do
    call('ZREM', LOGGED_OUT, id)
    local record = call('HGET', AVATARS, id)
    if record and number_at(record, 1) == NO_OWNER and call('HEXISTS', accounts, id) == 0 then
      deleted = deleted + operations.delete(id)
      call('HDEL', tokens, id)
    end
  end
  return {#ids, deleted}
end

if reclaiming() then return {WAIT} end
local result = operations[ARGV[2]](unpack(ARGV, 3))
return result and {DONE, result} or {WAIT}
