-- Decides which avatar each player may play. accounts.py describes the keys and the numbers.
local now, lifetime, key_at = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local ACCOUNTS, AVATAR_ACCOUNTS = PREFIX .. 'accounts', PREFIX .. 'avatar-accounts'
local TOKENS, BANNED_IDS, KICKS = PREFIX .. 'tokens', PREFIX .. 'banned', PREFIX .. 'kicks'
local LOGINS_SINCE = PREFIX .. 'logins-since'
local TOKEN, RESTORE = '0', '2'
local EXISTS, CREATE, NO_AVATAR, UNKNOWN, EXPIRED, BANNED = 0, 1, 2, 3, 4, 5

-- A token from before the login hook counts as issued when the hook was first used.
if lifetime > 0 then call('SETNX', LOGINS_SINCE, ARGV[2]) end

local function exists(id) return call('HEXISTS', AVATARS, id) == 1 end
local function is_banned(id) return call('SISMEMBER', BANNED_IDS, id) == 1 end
local function refuse(outcome) return {outcome, '', '', 0} end

-- When a token was issued, or false if it is not the avatar's.
local function issued_at(id, key, digest)
  local entry = call('HGET', TOKENS, id)
  if entry then return sub(entry, 1, 16) == digest and tonumber(sub(entry, 17)) end
  local record = call('HGET', AVATARS, id)
  return record and sub(record, key_at, key_at + 7) == key and tonumber(call('GET', LOGINS_SINCE) or now)
end

local function grant(id, account, digest, is_new_token)
  if account ~= '' then
    call('HSET', ACCOUNTS, account, id)
    call('HSET', AVATAR_ACCOUNTS, id, account)
  end
  call('HSET', TOKENS, id, digest .. ARGV[2])
  return {exists(id) and EXISTS or CREATE, id, account, is_new_token and 1 or 0}
end

local function resume(id, key, digest)
  local issued, account = issued_at(id, key, digest), call('HGET', AVATAR_ACCOUNTS, id)
  if is_banned(id) then return refuse(BANNED) end
  if not issued then return refuse(account and EXPIRED or UNKNOWN) end
  if lifetime > 0 and now > issued + lifetime then return refuse(EXPIRED) end
  return {EXISTS, id, account or '', 0}
end

local function log_in(account, id, key, digest, new_id, new_digest)
  local own = account ~= '' and call('HGET', ACCOUNTS, account)
  if own then return is_banned(own) and refuse(BANNED) or grant(own, account, new_digest, true) end
  if id ~= '' and call('HEXISTS', AVATAR_ACCOUNTS, id) == 0 then
    if is_banned(id) then return refuse(BANNED) end
    if not issued_at(id, key, digest) then return refuse(UNKNOWN) end
    -- A guest keeps its token: if this answer were lost, it would have no other way in.
    if account == '' then return grant(id, '', digest, false) end
    return grant(id, account, new_digest, true)
  end
  if new_id == '' or exists(new_id) then return refuse(NO_AVATAR) end
  return grant(new_id, account, new_digest, true)
end

if reclaiming() then return {WAIT} end

local answers = {}
for at = 5, #ARGV, 7 do
  local proof, account, id, key, digest, new_id, new_digest = unpack(ARGV, at, at + 6)
  if proof == TOKEN then
    answers[#answers + 1] = resume(id, key, digest)
  elseif proof == RESTORE then
    local is_lost = call('HEXISTS', ACCOUNTS, account) == 0
    answers[#answers + 1] = is_lost and grant(id, account, digest, false) or refuse(UNKNOWN)
  else
    answers[#answers + 1] = log_in(account, id, key, digest, new_id, new_digest)
  end
end
local last_kick = call('ZRANGE', KICKS, -1, -1, 'WITHSCORES')[2]
return {DONE, tonumber(last_kick or 0), answers}
