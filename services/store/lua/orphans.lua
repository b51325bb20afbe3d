-- The heads of some avatars whose owner is not live. It forgets dead owners that have none left.
local head_size, room = tonumber(ARGV[2]), tonumber(ARGV[3])

if reclaiming() then return {WAIT} end

local heads = {}
for _, owner in ipairs(call('SDIFF', OWNERS, LIVE)) do
  if call('EXISTS', owned(owner)) == 0 then
    call('DEL', pending(owner), PREFIX .. 'counters:' .. owner)
    call('SREM', OWNERS, owner)
  end
  for _, id in ipairs(call('SRANDMEMBER', owned(owner), room - #heads)) do
    heads[#heads + 1] = sub(call('HGET', AVATARS, id), 1, head_size)
  end
end
return {DONE, table.concat(heads)}
