-- The steps of a migration; see migration.py. Each returns 1 if it was done, and 0 if not.
-- KEYS[1] is the lock, which makes all other scripts wait. KEYS[2] is the set of the keys that
-- have a converted copy.
local call = redis.call
local LOCK, COPIED, SCHEMA, IN_USE = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local step, token, lock_ms = ARGV[1], ARGV[2], ARGV[3]

local function copy_of(key) return COPIED .. ':' .. key end
local function size(key) return call(call('TYPE', key).ok == 'hash' and 'HLEN' or 'LLEN', key) end

local function unlock()
  for _, key in ipairs(call('SMEMBERS', COPIED)) do call('UNLINK', copy_of(key)) end
  call('UNLINK', COPIED, LOCK)
  return 1
end

if step == 'begin' then
  if call('GET', SCHEMA) ~= ARGV[4] or call('EXISTS', LOCK, IN_USE) > 0 then return 0 end
  unlock() -- drops the copies of a migration that was cut short
  call('SET', LOCK, token, 'PX', lock_ms)
  return 1
end

if call('GET', LOCK) ~= token then return 0 end
call('PEXPIRE', LOCK, lock_ms)

if step == 'copy' then
  local command, key = ARGV[4], ARGV[5]
  call('SADD', COPIED, key)
  call(command, copy_of(key), unpack(ARGV, 6))
  return 1
end

if step == 'commit' then
  local keys = call('SMEMBERS', COPIED)
  -- After a failover, Redis may have kept the lock but lost some of the copies.
  if #keys ~= tonumber(ARGV[5]) then return 0 end
  for _, key in ipairs(keys) do
    if size(copy_of(key)) ~= size(key) then return 0 end
  end
  for _, key in ipairs(keys) do
    call('UNLINK', key)
    call('RENAME', copy_of(key), key)
  end
  call('SET', SCHEMA, ARGV[4])
end

return unlock()
