#!lua flags=allow-oom
-- The flag lets a consumer start at maxmemory, when it is the one that can free some.
local stream, lease, joined = unpack(KEYS)
local group, process, millis = unpack(ARGV)

if (redis.call('GET', lease) or process) ~= process then
    return 0
end
-- If a group that was here is gone, only an operator knows which messages have been handled.
if redis.call('EXISTS', joined) == 0 or redis.call('XLEN', stream) == 0 then
    local made = redis.pcall('XGROUP', 'CREATE', stream, group, 0, 'MKSTREAM')
    if made.err and not made.err:find('BUSYGROUP') then
        return made
    end
end
redis.call('SET', joined, 1)
redis.call('SET', lease, process, 'PX', millis)
return 1
