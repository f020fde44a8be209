-- Store formats 1 to 3. Times are nanoseconds since the Unix epoch. docs/formats.md describes the blobs.

CREATE TABLE runs (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid        BLOB NOT NULL UNIQUE,
    label       TEXT,
    command     TEXT NOT NULL,
    host        TEXT NOT NULL,
    started_ns  INTEGER NOT NULL,
    exit_status INTEGER,                    -- of the command of `instrd run`
    collector   INTEGER,                    -- that `instrd run`; see store_collector_is_alive
    keep        INTEGER NOT NULL DEFAULT 0, -- exempt from --max-size and --max-age
    -- Tells apart the parts of a run that went on in a new store. A copy keeps it.
    origin      INTEGER NOT NULL DEFAULT (random())
);

-- One program image: fork and exec each start another.
CREATE TABLE processes (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    run        INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    uuid       BLOB NOT NULL UNIQUE,
    family     BLOB NOT NULL,               -- the uuid of the image that it descends from by fork
    pid        INTEGER NOT NULL,            -- as the collector sees it
    command    TEXT NOT NULL,
    started_ns INTEGER NOT NULL,
    ended_ns   INTEGER,
    state      INTEGER NOT NULL,            -- enum process_state
    collector  INTEGER NOT NULL,            -- see store_collector_is_alive
    events     INTEGER NOT NULL DEFAULT 0,  -- summarized; events + lost = executed
    lost       INTEGER NOT NULL DEFAULT 0,
    sample     INTEGER NOT NULL DEFAULT 1   -- it records one event in this many
);
CREATE INDEX processes_of_run ON processes (run);
CREATE INDEX processes_of_family ON processes (family);

CREATE TABLE threads (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    process    INTEGER NOT NULL REFERENCES processes ON DELETE CASCADE,
    serial     INTEGER NOT NULL,            -- from 1, never reused within the process
    tid        INTEGER NOT NULL,            -- as the process sees it
    name       TEXT NOT NULL,
    stack_top  INTEGER NOT NULL,            -- an address just above its own stack
    started_ns INTEGER NOT NULL,
    ended_ns   INTEGER,
    chunks     INTEGER NOT NULL DEFAULT 0,  -- the sequence number of its next chunk
    events     INTEGER NOT NULL DEFAULT 0,
    lost       INTEGER NOT NULL DEFAULT 0,
    UNIQUE (process, serial)
);

CREATE TABLE modules (
    hash  INTEGER PRIMARY KEY,
    sites BLOB NOT NULL                     -- a compressed SiteTable
);

CREATE TABLE run_modules (
    run    INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    module INTEGER NOT NULL,
    PRIMARY KEY (run, module)
) WITHOUT ROWID;
CREATE INDEX runs_of_module ON run_modules (module);

CREATE TABLE chunks (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    run       INTEGER NOT NULL,
    thread    INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    sequence  INTEGER NOT NULL,
    start_ns  INTEGER NOT NULL,
    end_ns    INTEGER NOT NULL,
    events    INTEGER NOT NULL,
    functions BLOB NOT NULL,                -- see chunk_may_hold_function
    data      BLOB NOT NULL,
    UNIQUE (thread, sequence)
);
CREATE INDEX chunks_by_time ON chunks (run, end_ns, start_ns, thread, sequence, events);

-- The few rows of a run that have no process together cover it. The others are buckets, and cover it
-- again: each holds `chunks` consecutive chunks of one thread, whether or not they are still stored,
-- or, with no thread, what is left of the threads that retention has dropped.
CREATE TABLE summaries (
    id          INTEGER PRIMARY KEY,
    run         INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    process     INTEGER,
    thread      INTEGER,
    first_chunk INTEGER NOT NULL,
    chunks      INTEGER NOT NULL,
    start_ns    INTEGER NOT NULL,
    end_ns      INTEGER NOT NULL,
    events      INTEGER NOT NULL,
    data        BLOB NOT NULL               -- a compressed Summary
);
CREATE INDEX summaries_by_scope ON summaries (run, process, thread, first_chunk);

CREATE TABLE gaps (
    id       INTEGER PRIMARY KEY,
    process  INTEGER NOT NULL REFERENCES processes ON DELETE CASCADE,
    thread   INTEGER,                       -- null: threads that no collector saw to their end
    start_ns INTEGER NOT NULL,
    end_ns   INTEGER NOT NULL,
    events   INTEGER NOT NULL,              -- 0 if switched off, when nothing is counted
    reason   INTEGER NOT NULL               -- enum gap_reason
);
CREATE INDEX gaps_of_process ON gaps (process, thread);
