-- Adds the columns that mark estimates to the tables of version 0.1.0. Apply it once on each server,
-- followed by tables.sql and, with shards, distributed.sql. What it drops holds no rows.

ALTER TABLE instr.runs_rows ADD COLUMN estimated Nullable(UInt8);
ALTER TABLE instr.function_minutes_rows ADD COLUMN timed_calls Nullable(UInt64),
    ADD COLUMN counted_calls Nullable(UInt64), ADD COLUMN times_estimated Nullable(UInt8);
ALTER TABLE instr.slow_calls_rows ADD COLUMN error_ns Nullable(UInt64);
ALTER TABLE instr.calls_rows ADD COLUMN error_ns Nullable(UInt64),
    ADD COLUMN times_estimated Nullable(UInt8);

DROP TABLE IF EXISTS instr.runs;
DROP TABLE IF EXISTS instr.function_minutes;
DROP TABLE IF EXISTS instr.slow_calls;
DROP TABLE IF EXISTS instr.calls;

DROP TABLE IF EXISTS instr_fleet.runs_rows;
DROP TABLE IF EXISTS instr_fleet.runs;
DROP TABLE IF EXISTS instr_fleet.function_minutes_rows;
DROP TABLE IF EXISTS instr_fleet.function_minutes;
DROP TABLE IF EXISTS instr_fleet.slow_calls_rows;
DROP TABLE IF EXISTS instr_fleet.slow_calls;
DROP TABLE IF EXISTS instr_fleet.calls_rows;
DROP TABLE IF EXISTS instr_fleet.calls;
