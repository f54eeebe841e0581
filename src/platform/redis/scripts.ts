/** The waiters for a group of gates: KEYS[1] lists the waiting tokens, and KEYS[2] maps each to when its place lapses. */
const WAITERS = `
local function now()
  local clock = redis.call('TIME')
  return clock[1] * 1000 + math.floor(clock[2] / 1000)
end

local function firstWaiter()
  while true do
    local first = redis.call('LINDEX', KEYS[1], 0)
    if not first or tonumber(redis.call('HGET', KEYS[2], first) or 0) > now() then return first end
    redis.call('LPOP', KEYS[1])
    redis.call('HDEL', KEYS[2], first)
  end
end

local function stopWaiting(token)
  if redis.call('HDEL', KEYS[2], token) == 1 then redis.call('LREM', KEYS[1], 1, token) end
end
`;

export const SCRIPTS = {
  /**
   * Takes all the gates or none, and none while another token is the first waiter.
   * KEYS: waiters, places, gates...   ARGV: token, leaseMs, placeMs (0 not to wait)
   * Reply: "taken" or "turned_away"
   */
  takeGates: `${WAITERS}
local token, placeMs = ARGV[1], tonumber(ARGV[3])
local first = firstWaiter()
if not first or first == token then
  local taken = 2
  while taken < #KEYS and redis.call('SET', KEYS[taken + 1], token, 'NX', 'PX', ARGV[2]) do taken = taken + 1 end
  if taken == #KEYS then
    if first then stopWaiting(token) end
    return 'taken'
  end
  for index = 3, taken do redis.call('DEL', KEYS[index]) end
end
if placeMs > 0 then
  if redis.call('HSET', KEYS[2], token, now() + placeMs) == 1 then redis.call('RPUSH', KEYS[1], token) end
  redis.call('PEXPIRE', KEYS[1], placeMs)
  redis.call('PEXPIRE', KEYS[2], placeMs)
end
return 'turned_away'`,

  /**
   * Deletes the gates that the token holds, ends its wait, and wakes whoever is first.
   * KEYS: waiters, places, gates...   ARGV: token, wakeChannel
   * Reply: "owner" if the token held every gate, else "not_owner"
   */
  passGatesOn: `${WAITERS}
local reply = 'owner'
for index = 3, #KEYS do
  if redis.call('GET', KEYS[index]) == ARGV[1] then redis.call('DEL', KEYS[index]) else reply = 'not_owner' end
end
if redis.call('EXISTS', KEYS[1]) == 0 then return reply end
stopWaiting(ARGV[1])
local first = firstWaiter()
-- A user whose ACL allows no channels loses only the wake-up, which the poll covers.
if first then redis.pcall('PUBLISH', ARGV[2], first) end
return reply`,

  /**
   * Extends the lease of the gates that the token still holds.
   * KEYS: waiters, places, gates...   ARGV: token, leaseMs
   * Reply: "not_owner" unless the token holds every gate; then "wanted" if it has a waiter, else "owner"
   */
  renewGates: `${WAITERS}
local reply = firstWaiter() and 'wanted' or 'owner'
for index = 3, #KEYS do
  if redis.call('GET', KEYS[index]) == ARGV[1] then redis.call('PEXPIRE', KEYS[index], ARGV[2]) else reply = 'not_owner' end
end
return reply`,

  /**
   * Admits each request that the counter still covers, in order. A missing counter covers none.
   * KEYS: counter   ARGV: units of each request...
   * Reply: a letter for each request, "y" or "n"
   */
  admit: `
local left = tonumber(redis.call('GET', KEYS[1])) or 0
local taken, verdicts = 0, {}
for index = 1, #ARGV do
  local units = tonumber(ARGV[index])
  if taken + units <= left then
    taken = taken + units
    verdicts[index] = 'y'
  else
    verdicts[index] = 'n'
  end
end
if taken > 0 then redis.call('SET', KEYS[1], left - taken, 'KEEPTTL') end
return table.concat(verdicts)`,

  /**
   * Adds to a counter that exists, stopping at zero.
   * KEYS: counter   ARGV: units, which may be negative   Reply: none
   */
  addToCounter: `
local left = tonumber(redis.call('GET', KEYS[1]))
if left then redis.call('SET', KEYS[1], math.max(0, left + ARGV[1]), 'KEEPTTL') end`,

  /** KEYS: counter   ARGV: units, lifeMs   Reply: none */
  setCounter: `redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])`,
};

/**
 * The script, run several times in one call.
 * KEYS: each run's keys in turn   ARGV: a JSON list of each run's number of keys and its arguments
 * Reply: the runs' replies, as a JSON list
 */
export function repeated(script: string): string {
  return `
local function run(KEYS, ARGV)
${script}
end
local replies, keysUsed = {}, 0
for index, given in ipairs(cjson.decode(ARGV[1])) do
  local keyCount, args = given[1], given[2]
  replies[index] = run({ unpack(KEYS, keysUsed + 1, keysUsed + keyCount) }, args) or cjson.null
  keysUsed = keysUsed + keyCount
end
return cjson.encode(replies)`;
}

export type ScriptName = keyof typeof SCRIPTS;
