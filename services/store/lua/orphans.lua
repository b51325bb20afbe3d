-- Returns the heads of some entities whose owner is dead. Forgets dead owners that have none left.
local room = tonumber(ARGV[2])

if reclaiming() then return {WAIT} end

local heads = {}
for _, owner in ipairs(call('SDIFF', OWNERS, LIVE)) do
  if call('EXISTS', owned(owner)) == 0 then
    call('DEL', pending(owner), PREFIX .. 'counters:' .. owner)
    call('SREM', OWNERS, owner)
  end
  for _, id in ipairs(call('SRANDMEMBER', owned(owner), room - #heads)) do
    heads[#heads + 1] = sub(load(id), 1, HEAD_SIZE)
  end
end
return {DONE, table.concat(heads)}
