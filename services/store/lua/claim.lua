-- Looks entities up, gives an owner to those that have no live one, and creates new avatars.
-- A claim is a record, or the head of one, that names the wanted owner and the version last seen.
local head_size, heads, size, records = tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4]), ARGV[5]

if reclaiming() or (ARGV[6] ~= '' and not accepts(ARGV[6])) then return {WAIT} end

local answers, missing = {}, string.rep('\0', head_size)
local function answer(claim, is_new)
  local stored, wanted = load(sub(claim, 9, 12)), number_at(claim, 1)
  if stored then
    local owner, version = number_at(stored, 1), number_at(stored, 5)
    if live(owner) then
      -- If Redis has lost a recent transfer, this owner does not know that it is the owner.
      call('SADD', pending(owner), sub(claim, 9, 12))
    elseif owner ~= SET_ASIDE and version == number_at(claim, 5) and live(wanted) then
      -- Any entity of a dead server may be what killed it.
      local record = owner == NO_OWNER and stored or on_probation(stored)
      stored = store_owned(record, owner, wanted, version + 1)
    end
  elseif is_new and live(wanted) then
    stored = store_owned(claim, NO_OWNER, wanted, 1)
  end
  answers[#answers + 1] = stored and sub(stored, 1, head_size) or missing
end

for at = 1, #heads, head_size do answer(sub(heads, at, at + head_size - 1), false) end
for at = 1, #records, size do answer(sub(records, at, at + size - 1), true) end
return {DONE, stamps(#answers), table.concat(answers)}
