-- What `instr-query push` fills, on one server or on each shard. docs/fleet.md describes it.
--
-- A row that is sent again replaces itself, but only when parts merge. So push writes to the tables
-- named *_rows, and people read the views, which show each row once.
-- Hashes are signed, as in the store. Times are nanoseconds since the Unix epoch.

CREATE DATABASE IF NOT EXISTS instr;

CREATE TABLE IF NOT EXISTS instr.runs_rows (
    run         String,
    host        String,
    id          Int64,           -- for instr-query --run on that host
    label       String,
    build       String,          -- the label, or else a hash of the modules
    command     String,
    started     DateTime,
    started_ns  UInt64,
    last_ns     UInt64,
    state       String,
    exit_status Nullable(Int32),
    processes   UInt64,
    events      UInt64,
    lost        UInt64,
    modules     Array(Int64),
    estimated   Nullable(UInt8)  -- 1: its totals are scaled up from a sample. NULL: sent by 0.1.0
) ENGINE = ReplacingMergeTree ORDER BY run;

CREATE VIEW IF NOT EXISTS instr.runs AS SELECT * FROM instr.runs_rows FINAL;

-- Each push of a run is a batch, and holds only what the batches before it did not.
CREATE TABLE IF NOT EXISTS instr.function_minutes_rows (
    run            String,
    batch          UInt64,
    minute         DateTime,
    function_key   Int64,
    part           UInt8,        -- 1: the run's remainder, which no stored chunk or bucket places
    version        UInt64,
    valid          UInt8,        -- 0: it cancels a row of an interrupted attempt at the batch
    host           String,
    function       String,
    file           String,
    calls          UInt64,
    unwound        UInt64,
    total_ns       UInt64,
    self_ns        UInt64,
    latency_sum_ns UInt64,
    max_ns         UInt64,
    bucket_ns      Array(UInt64),
    bucket_calls   Array(UInt64),
    timed_calls    Nullable(UInt64), -- this and the next two are NULL in rows sent to older tables
    counted_calls  Nullable(UInt64),
    times_estimated Nullable(UInt8)
) ENGINE = ReplacingMergeTree(version)
PARTITION BY toYYYYMM(minute) ORDER BY (run, batch, function_key, minute, part);

CREATE VIEW IF NOT EXISTS instr.function_minutes AS
SELECT run, host, minute, function_key, function, any(file) AS file,
    sum(calls) AS calls, sum(unwound) AS unwound, sum(total_ns) AS total_ns,
    sum(self_ns) AS self_ns, sum(latency_sum_ns) AS latency_sum_ns, max(max_ns) AS max_ns,
    tupleElement(sumMap(bucket_ns, bucket_calls), 1) AS latency_ns,
    tupleElement(sumMap(bucket_ns, bucket_calls), 2) AS latency_calls,
    multiIf(run IN (SELECT run FROM instr.runs_rows FINAL WHERE estimated = 1), 1,
            run IN (SELECT run FROM instr.runs_rows FINAL WHERE estimated = 0), 0,
            NULL) AS estimated,
    sum(timed_calls) AS timed_calls, sum(counted_calls) AS counted_calls,
    max(times_estimated) AS times_estimated
FROM instr.function_minutes_rows FINAL WHERE valid = 1
GROUP BY run, host, minute, function_key, function;

CREATE TABLE IF NOT EXISTS instr.slow_calls_rows (
    run          String,
    host         String,
    function_key Int64,
    function     String,
    thread       Int64,
    started      DateTime,
    start_ns     UInt64,
    duration_ns  UInt64,
    error_ns     Nullable(UInt64)
) ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMM(started) ORDER BY (run, function_key, start_ns, thread, duration_ns);

CREATE VIEW IF NOT EXISTS instr.slow_calls AS SELECT * FROM instr.slow_calls_rows FINAL;

CREATE TABLE IF NOT EXISTS instr.gaps_rows (
    run      String,
    gap      UInt64,             -- its place in the run, by time
    host     String,
    pid      Int64,
    tid      Int64,              -- 0: the process as a whole
    started  DateTime,
    start_ns UInt64,
    end_ns   UInt64,
    lost     UInt64,             -- events
    reason   String
) ENGINE = ReplacingMergeTree ORDER BY (run, gap);

CREATE VIEW IF NOT EXISTS instr.gaps AS SELECT * FROM instr.gaps_rows FINAL;

CREATE TABLE IF NOT EXISTS instr.calls_rows (
    run         String,
    host        String,
    thread      Int64,
    call        Int64,           -- rises along the thread
    started     DateTime,
    finished    UInt8,
    function    String,
    file        String,
    caller      String,
    depth       UInt32,
    start_ns    UInt64,
    duration_ns Nullable(UInt64),
    self_ns     Nullable(UInt64),
    outcome     String,
    error_ns    Nullable(UInt64),
    times_estimated Nullable(UInt8)
) ENGINE = ReplacingMergeTree(finished)
PARTITION BY toYYYYMM(started) ORDER BY (run, thread, start_ns, call);

CREATE VIEW IF NOT EXISTS instr.calls AS SELECT * FROM instr.calls_rows FINAL;

CREATE TABLE IF NOT EXISTS instr.sites_rows (
    module       Int64,
    site         UInt32,
    opportunity  String,
    post         UInt8,
    function_key Int64,          -- this and the next name the function whose code holds the site
    function     String,
    file         String,
    line         UInt32
) ENGINE = ReplacingMergeTree ORDER BY (module, site);

CREATE VIEW IF NOT EXISTS instr.sites AS SELECT * FROM instr.sites_rows FINAL;

-- The last two are receipts: a row is written once all that it stands for has arrived.
CREATE TABLE IF NOT EXISTS instr.modules_rows (
    module Int64,
    source String
) ENGINE = ReplacingMergeTree ORDER BY module;

CREATE VIEW IF NOT EXISTS instr.modules AS SELECT * FROM instr.modules_rows FINAL;

-- This one is made last, as push takes it to mean that all are there.
CREATE TABLE IF NOT EXISTS instr.receipts_rows (
    run         String,
    batch       UInt64,
    fingerprint String,          -- of the run as it was then
    state       String           -- what the next batch starts from
) ENGINE = ReplacingMergeTree(batch) ORDER BY run SETTINGS index_granularity = 16;
