-- The kicks above a number, each followed by its own.
return {DONE, call('ZRANGEBYSCORE', PREFIX .. 'kicks', '(' .. ARGV[2], '+inf', 'WITHSCORES')}
