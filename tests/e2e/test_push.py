"""instr-query push, against two ClickHouse shards."""

import base64
import fcntl
import re
import shutil
import time
import zlib
from collections import Counter
from random import Random

import pytest
import stores
from clickhouse_fixture import LOGIN, PASSWORD, USER, Proxy, create_certificate, decode_login
from clickhouse_fixture import start_two_shards
from harness import BIN, ROOT, execute_sql, query_rows, run_command, run_query, wait_until
from query_helpers import create_untimed_store
from random_traces import FUNCTIONS, LOADS, fill_thread

pytest_plugins = ["daemon_fixture"]

MINUTE = 60 * 10**9
TOTAL_COLUMNS = "calls", "total_ns", "self_ns", "unwound"
VIEWS = "runs", "function_minutes", "slow_calls", "gaps", "calls", "sites", "modules"


def run_push(url, *arguments, env=LOGIN, status=0):
    command = BIN / "instr-query", "push", "--clickhouse", url, "--format=csv", *arguments
    result = run_command(*command, env={**env, "no_proxy": "*"}, status=status)
    assert PASSWORD not in result.stdout + result.stderr
    result.sent = {name: int(rows) for name, rows in re.findall(r"(\w+),(\d+)", result.stdout)}
    return result


class Cluster:
    def __init__(self, servers):
        self.servers, self.query_rows = servers, servers[1].query_rows

    def push_store(self, db, *arguments, url=None, **options):
        url = url or self.servers[0].url
        return run_push(url, "--db", db, "--database=instr_fleet", *arguments, **options)

    def get_totals(self, where="1"):
        sums = ", ".join(f"sum({name}) AS all_{name}" for name in TOTAL_COLUMNS)
        rows = self.query_rows(
            f"SELECT function, {sums} FROM instr_fleet.function_minutes"
            f" WHERE {where} GROUP BY function"
        )
        return {row["function"]: [row[f"all_{name}"] for name in TOTAL_COLUMNS] for row in rows}

    def assert_matches_stores(self, *dbs):
        """Asserts that totals, latencies, slowest calls, runs and gaps equal those of `dbs`."""
        others = [*(f"--db={db}" for db in dbs[1:]), "--all-runs", "--limit=0"]
        top = query_rows(dbs[0], "top", *others)
        assert self.get_totals() == get_totals_by_function(top) != {}
        latencies = self.query_rows(
            "SELECT function, sum(latency_sum_ns) AS sum_ns, sum(arraySum(latency_calls)) AS n,"
            " max(max_ns) AS longest FROM instr_fleet.function_minutes GROUP BY function"
            " HAVING n > 0"
        )
        finished = [row for row in top if row["max_ns"] is not None]
        # The server's latencies are those of the timed calls.
        estimated = {row["function"] for row in top if row["times_estimated"]}
        assert {
            r["function"]: (r["sum_ns"] // r["n"], r["longest"])
            for r in latencies
            if r["function"] not in estimated
        } == {
            r["function"]: (r["mean_ns"], r["max_ns"])
            for r in finished
            if r["function"] not in estimated
        }
        for view, command, limit, keys in [
            ("slow_calls", "slow", 10, ("duration_ns", "start_ns", "function")),
            ("gaps", "gaps", 9999, ("start_ns", "end_ns", "lost", "reason")),
            ("runs", "runs", 9999, ("events", "lost", "state", "command")),
        ]:
            server_rows = self.query_rows(f"SELECT * FROM instr_fleet.{view}")
            local_rows = query_rows(dbs[0], command, *others, f"--limit={limit}")
            server_rows, local_rows = (
                Counter(tuple(r[k] for k in keys) for r in rows)
                for rows in (server_rows, local_rows)
            )
            assert all(server_rows[row] == count for row, count in local_rows.items())
            assert view == "slow_calls" or server_rows == local_rows


def get_totals_by_function(top):
    return {row["function"]: [row[name] for name in TOTAL_COLUMNS] for row in top}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with start_two_shards(tmp_path_factory.mktemp("clickhouse")) as shards:
        shards[0].apply_script("tables.sql")
        shards[1].apply_script("tables.sql")
        for shard in shards:
            shard.apply_script("distributed.sql")
        yield shards


@pytest.fixture
def cluster(servers):
    for server in servers:
        for row in server.query_rows("SELECT DISTINCT table FROM system.parts WHERE active"):
            server.execute_statement(f"TRUNCATE TABLE instr.{row['table']}")
    return Cluster(servers)


class GrowingStore:
    """A store of one random run, which grows by steps that span minutes."""

    def __init__(self, path, seed, **options):
        self.db, self.random, self.store = path, Random(seed), stores.Store(path)
        module = stores.Module([*stores.make_call_sites(*FUNCTIONS), *LOADS.values()])
        process = self.store.add_run(module, **options).add_process()
        self.threads = [process.add_thread() for _ in range(3)]

    def append_events(self, stored=True, age=None):
        for thread in self.threads:
            fill_thread(thread, self.random, 150)
            thread.enter(FUNCTIONS[0]).wait(self.random.choice([1, 20, 130]) * 10**9).leave()
            thread.flush()
        if not stored:
            self.store.lines = [(*w[:-1], 0) if w[0] == "end" else w for w in self.store.lines]
        self.write_store(age)

    def write_store(self, age):
        if age:
            self.store.commit(max(thread.now for thread in self.threads) + 30 * MINUTE, age)
        self.store.write()
        self.store.lines = [line for line in self.store.lines if line[0] == "module"]


def create_growing_store(path, seed=0, **options):
    growing_store = GrowingStore(path, seed, **options)
    growing_store.append_events()
    return growing_store


def test_many_stores_over_two_shards_and_a_repeat_sends_nothing(cluster, tmp_path):
    dbs = []
    while len(dbs) < 3 or not all(
        s.query_rows("SELECT run FROM instr.runs") for s in cluster.servers
    ):
        dbs.append(create_growing_store(tmp_path / f"{len(dbs)}.db", len(dbs)).db)
        sent = cluster.push_store(dbs[-1], url=cluster.servers[len(dbs) % 2].url).sent
        assert sent["runs"] == 1 and sent["sites"] == (28 if len(dbs) == 1 else 0)
    cluster.assert_matches_stores(*dbs)
    repeated = cluster.push_store(*(dbs[0], *(f"--db={db}" for db in dbs[1:])))
    assert repeated.sent == dict.fromkeys(VIEWS, 0)
    loads = cluster.query_rows(
        "SELECT function, line FROM instr_fleet.sites WHERE opportunity = 'load'"
    )
    assert loads == [{"function": function.symbol, "line": 100} for function in FUNCTIONS]


def test_runs_at_different_batches_share_a_push(cluster, tmp_path):
    def drop_checkpoint_insert(forward, body, headers):
        return None if b"INTO instr_fleet.receipts" in zlib.decompress(body) else forward(body)

    old, new = create_growing_store(tmp_path / "old.db", 5), create_growing_store(
        tmp_path / "new.db", 6
    )
    cluster.push_store(old.db)
    old.append_events()
    with Proxy(cluster.servers[0], drop_checkpoint_insert) as proxy:
        cluster.push_store(old.db, f"--db={new.db}", url=proxy.url, status=1)
    for growing_store in old, new:
        growing_store.append_events(age=31 * MINUTE)
    cluster.push_store(new.db, f"--db={old.db}")
    cluster.assert_matches_stores(old.db, new.db)


def test_each_minute_equals_top_over_that_minute(cluster, tmp_path):
    growing_store = GrowingStore(tmp_path / "t.db", 1)
    for _ in range(3):
        growing_store.append_events()
        cluster.push_store(growing_store.db)
    cluster.assert_matches_stores(growing_store.db)
    rows = cluster.query_rows(
        "SELECT toUInt32(minute) AS t, function FROM instr_fleet.function_minutes"
    )
    assert max(Counter((row["t"], row["function"]) for row in rows).values()) == 1
    minutes = sorted({row["t"] for row in rows})
    assert len(minutes) > 4
    for start in minutes:
        window = "--from", start * 10**9, "--to", start * 10**9 + MINUTE
        expected = get_totals_by_function(query_rows(growing_store.db, "top", *window))
        assert cluster.get_totals(f"toUInt32(minute) = {start}") == expected


def test_totals_stay_exact_without_chunks_and_under_retention(cluster, tmp_path):
    growing_store = GrowingStore(tmp_path / "t.db", 2)
    for step in range(5):
        if step == 3:
            growing_store.threads.pop().finish()
        growing_store.append_events(stored=step % 2, age=31 * MINUTE if step >= 2 else None)
        assert cluster.push_store(growing_store.db).stderr == ""
        cluster.assert_matches_stores(growing_store.db)
    assert cluster.query_rows("SELECT run FROM instr_fleet.function_minutes_rows WHERE part = 1")


def test_a_push_can_be_interrupted_at_any_insert(cluster, tmp_path):
    def handle_request(forward, body, headers):
        if not zlib.decompress(body).startswith(
            f"INSERT INTO instr_fleet.{failing_table}_".encode()
        ):
            return forward(body)
        if fault != "lost":
            forward(body if fault == "unanswered" else body[: len(body) // 2])

    growing_store = GrowingStore(tmp_path / "t.db", 3)
    with Proxy(cluster.servers[0], handle_request) as proxy:
        for failing_table, fault in [
            ("sites", "cut"),
            ("modules", "lost"),
            ("receipts", "unanswered"),
            ("function_minutes", "cut"),
            ("receipts", "cut"),
            ("function_minutes", "unanswered"),
            ("runs", "lost"),
        ]:
            # Retention merges the minutes that an interrupted push has already sent.
            growing_store.append_events(
                age=31 * MINUTE if failing_table in ("receipts", "runs") else None
            )
            assert (
                "127.0.0.1: "
                in cluster.push_store(growing_store.db, url=proxy.url, status=1).stderr
            )
    growing_store.append_events(age=31 * MINUTE)
    cluster.push_store(growing_store.db)
    cluster.assert_matches_stores(growing_store.db)
    assert cluster.query_rows("SELECT run FROM instr_fleet.function_minutes_rows WHERE valid = 0")
    assert len(cluster.query_rows("SELECT site FROM instr_fleet.sites")) == 28


@pytest.mark.parametrize("flags", [(), ("--flight-recorder", "10s")])
def test_a_live_run_grows_between_pushes(cluster, daemon, flags):
    daemon.start(*flags)
    service = daemon.start_service("work 1000")
    for line in "work 5000", "slow 3":
        service.run_commands(line)
        if not flags:
            daemon.flush()
        wait_until(lambda: daemon.get_status()["stored"] == service.executed)
        cluster.push_store(daemon.db)
        assert cluster.get_totals()["do_work"][0] == 6000
        assert cluster.query_rows("SELECT state FROM instr_fleet.runs") == [{"state": "running"}]
    service.send_command("work 3000000")
    cluster.push_store(daemon.db)
    service.process.stdout.readline()
    service.finish()
    daemon.stop()
    cluster.push_store(daemon.db)
    cluster.assert_matches_stores(daemon.db)


def test_a_run_that_continues_in_a_new_store_is_summed(cluster, tmp_path):
    first = stores.Store(tmp_path / "a.db")
    thread = (
        first.add_run(stores.Module(stores.make_call_sites(*FUNCTIONS))).add_process().add_thread()
    )
    thread.call(FUNCTIONS[0], 100)
    cluster.push_store(first.write())
    first.path = tmp_path / "b.db"
    cluster.push_store(first.write())
    assert cluster.get_totals() == {"a": [2, 200, 200, 0]}


def test_copies_and_extracts_add_nothing(cluster, tmp_path):
    growing_store = create_growing_store(tmp_path / "t.db")
    old = shutil.copy(growing_store.db, tmp_path / "old.db")
    growing_store.append_events()
    cluster.push_store(growing_store.db)
    assert "the server has more of it" in cluster.push_store(old).stderr
    for name, window in ("whole", []), ("part", ["--to", "1s"]):
        run_query(growing_store.db, "extract", *window, "-o", tmp_path / name)
        result = cluster.push_store(tmp_path / name)
        assert result.sent["function_minutes"] == 0
    assert "it is an extract" in result.stderr
    cluster.assert_matches_stores(growing_store.db)


def test_calls_of_a_window_are_sent_on_request(cluster, tmp_path):
    other, db = (
        create_growing_store(tmp_path / "a.db").db,
        create_growing_store(tmp_path / "b.db", 4).db,
    )
    assert cluster.push_store(db).sent["calls"] == 0
    assert "selects what --calls sends" in cluster.push_store(db, "--to", "1s", status=1).stderr
    cluster.push_store(other, f"--db={db}", "--run=2", "--calls", "--to", "5ms")
    cluster.push_store(db, "--calls", "--from", "1ms", "--to", "90s")
    select = "SELECT thread, function, depth, start_ns, duration_ns, self_ns, outcome FROM {}calls"
    local_rows = query_rows(db, "sql", select.format(""), "--to", "90s", "--limit", "0")
    assert sorted(map(repr, cluster.query_rows(select.format("instr_fleet.")))) == sorted(
        map(repr, local_rows)
    )
    assert len(local_rows) > 50


def test_program_arguments_are_sent_only_on_request(cluster, tmp_path):
    db = create_growing_store(tmp_path / "t.db", command="./app --password=x").db
    for options, expected in [([], "./app"), (["--program-arguments"], "./app --password=x")]:
        cluster.push_store(db, *options)
        assert cluster.query_rows("SELECT command FROM instr_fleet.runs") == [{"command": expected}]


def test_the_first_push_creates_the_tables_and_escapes_text(cluster, tmp_path):
    server, text = cluster.servers[0], "'); DROP TABLE x; -- \\N \" é\x1b"
    db = create_growing_store(tmp_path / "t.db", label=text, command=text).db
    server.execute_statement("DROP DATABASE instr")
    run_push(server.url, "--db", db, env={})
    assert server.query_rows("SELECT label, command FROM instr.runs") == [
        {"label": text, "command": text}
    ]
    cluster.assert_matches_stores(db)
    for database, message in ("other", "has no tables of instr"), ("a'b", "a name of letters"):
        assert message in run_push(server.url, "--db", db, "--database", database, status=1).stderr


def create_sampled_store(path):
    db = create_growing_store(path, 1, label="sampled").db
    execute_sql(db, "UPDATE processes SET sample = 100")
    return db


def get_estimated_flags(server, database):
    """By label, after checking that both views agree."""
    runs = server.query_rows(f"SELECT run, label, estimated FROM {database}.runs")
    minutes = server.query_rows(f"SELECT DISTINCT run, estimated FROM {database}.function_minutes")
    assert {r["run"]: r["estimated"] for r in runs} == {r["run"]: r["estimated"] for r in minutes}
    return {row["label"]: row["estimated"] for row in runs}


@pytest.mark.parametrize("database", ["instr", "instr_fleet"])
def test_the_tables_of_the_first_release_are_upgraded(cluster, tmp_path, database):
    server, schema_directory = cluster.servers[0], "tests/fixtures/clickhouse-0.1.0"
    for shard in cluster.servers:
        shard.execute_statement("DROP DATABASE instr_fleet")
        shard.execute_statement("DROP DATABASE instr")
        shard.apply_script("tables.sql", schema_directory)
        shard.apply_script("distributed.sql", schema_directory)
    exact = create_growing_store(tmp_path / "exact", 2, label="exact").db
    retired = create_growing_store(tmp_path / "retired", 3, label="retired").db
    sampled = create_sampled_store(tmp_path / "sampled")
    arguments = server.url, "--database", database, "--db", exact, "--db", sampled
    try:
        result = run_push(*arguments, "--db", retired, env={"CLICKHOUSE_USER": "no_ddl"})
        assert result.sent["runs"] == 3 and "upgrade.sql" in result.stderr
        cluster.assert_matches_stores(exact, sampled, retired)
        for shard in cluster.servers if database == "instr_fleet" else []:
            for name in "upgrade.sql", "tables.sql", "distributed.sql":
                shard.apply_script(name)
        result = run_push(*arguments)
        assert (result.sent["runs"], result.sent["function_minutes"], result.stderr) == (2, 0, "")
        assert get_estimated_flags(server, database) == {"exact": 0, "sampled": 1, "retired": None}
        cluster.assert_matches_stores(exact, sampled, retired)
        assert not any(run_push(*arguments).sent.values())
    finally:
        for shard in cluster.servers:
            shard.execute_statement("DROP DATABASE instr_fleet")
            shard.execute_statement("DROP DATABASE instr")
            shard.apply_script("tables.sql")
            shard.apply_script("distributed.sql")


def test_the_totals_of_a_sampled_run_are_marked(cluster, tmp_path):
    cluster.push_store(create_growing_store(tmp_path / "a.db", label="exact").db)
    cluster.push_store(create_sampled_store(tmp_path / "b.db"))
    assert get_estimated_flags(cluster.servers[1], "instr_fleet") == {"exact": 0, "sampled": 1}


def test_estimated_times_are_marked(cluster, tmp_path):
    db = create_untimed_store(tmp_path / "t.db")
    cluster.push_store(db, "--calls")
    top = query_rows(db, "top")
    assert cluster.get_totals() == get_totals_by_function(top)
    minutes = cluster.query_rows("SELECT * FROM instr_fleet.function_minutes")
    keys = "timed_calls", "counted_calls", "times_estimated", "max_ns"
    assert {row["function"]: [row[key] for key in keys] for row in minutes} == {
        row["function"]: [row[key] for key in keys] for row in top
    }
    for view, count in ("slow_calls", 2), ("calls", 2002):
        assert (
            len(cluster.query_rows(f"SELECT * FROM instr_fleet.{view} WHERE error_ns > 0")) == count
        )


def test_the_manuals_queries(cluster, tmp_path):
    handle, parse = stores.Function("handle_request"), stores.Function("parse")
    start = time.time_ns() - 60 * MINUTE
    for host, label, slowest in ("h1", "v1", 1000), ("h2", "v2", 50000):
        store, start = stores.Store(tmp_path / host), start + MINUTE
        module = stores.Module(stores.make_call_sites(handle, parse))
        thread = store.add_run(module, start=start, label=label).add_process().add_thread()
        for i in range(1, 1001):
            thread.enter(handle).call(parse, slowest * i // 1000).wait(10).leave().wait(10**8)
        execute_sql(store.write(), "UPDATE runs SET host = ?", host)
        cluster.push_store(store.path)
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/fleet.md").read_text(), re.S)
    by_host, by_build, regressions, slowest = (
        cluster.query_rows(text.replace("instr.", "instr_fleet.")) for text in queries
    )
    p99 = [pytest.approx(ns, rel=1 / 64) for ns in (1000, 49510)]
    assert [(r["host"], r["p99_ns"]) for r in by_host] == [("h2", p99[1]), ("h1", p99[0])]
    assert [(r["build"], r["p99_ns"]) for r in by_build] == [("v1", p99[0]), ("v2", p99[1])]
    assert [tuple(row.values()) for row in regressions] == [
        ("parse", 500.5, 25025),
        ("handle_request", 10, 10),
    ]
    assert [(r["host"], r["duration_ns"]) for r in slowest[:2]] == [("h2", 50010), ("h2", 49960)]


def test_credentials_are_used_and_never_printed(cluster, tmp_path):
    db, url, file = (
        create_growing_store(tmp_path / "t.db").db,
        cluster.servers[0].url,
        tmp_path / "login",
    )
    wrong_login = {**LOGIN, "CLICKHOUSE_PASSWORD": "x" + PASSWORD}
    assert "Wrong password" in cluster.push_store(db, env=wrong_login, status=1).stderr
    file.write_text(f"{USER}:{PASSWORD}\n")
    assert cluster.push_store(db, "--credentials", file, env=wrong_login).sent["runs"] == 1
    file.write_text(f"{USER}\n{PASSWORD}\n")
    assert "USER:PASSWORD" in cluster.push_store(db, "--credentials", file, status=1).stderr
    assert "no such file" in cluster.push_store(db, "--credentials", PASSWORD, status=1).stderr
    for invalid_url in (
        url.replace("//", "//u:hunter2@"),
        f"{url}/?password=hunter2",
        "u:hunter2@x:y",
    ):
        result = cluster.push_store(db, url=invalid_url, status=1)
        assert "--clickhouse" in result.stderr and "hunter2" not in result.stderr

    def echo_credentials(forward, body, headers):
        return 403, f"{decode_login(headers)} {headers}".encode()

    with Proxy(None, echo_credentials) as proxy:
        message = cluster.push_store(db, url=proxy.url, status=1).stderr
    assert f"status 403: {USER}:***" in message
    assert base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode() not in message


def test_https_needs_a_trusted_certificate(cluster, tmp_path):
    db, pem = create_growing_store(tmp_path / "t.db").db, create_certificate(
        tmp_path / "server.pem"
    )
    with Proxy(cluster.servers[0], lambda forward, body, headers: forward(body), pem) as proxy:
        assert "certificate" in cluster.push_store(db, url=proxy.url, status=1).stderr
        assert cluster.push_store(db, "--ca-file", pem, url=proxy.url).sent["runs"] == 1


@pytest.mark.parametrize("response", [(200, b""), (200, b"<html>\n"), (200, b"a\tb\n"), (307, b"")])
def test_another_kind_of_server_is_an_error(tmp_path, response):
    with Proxy(None, lambda *request: response) as proxy:
        message = run_push(
            proxy.url, "--db", create_growing_store(tmp_path / "t.db").db, status=1
        ).stderr
    assert "does not answer as ClickHouse" in message or "status 307" in message


def test_a_profile_cannot_alter_the_checkpoints(cluster, tmp_path):
    dbs = [create_growing_store(tmp_path / f"{seed}.db", seed).db for seed in range(6)]
    for db in dbs:
        cluster.push_store(db)
    arguments = dbs[0], *(f"--db={db}" for db in dbs[1:])
    assert not any(
        cluster.push_store(*arguments, env={"CLICKHOUSE_USER": "extremes"}).sent.values()
    )
    result = cluster.push_store(*arguments, env={"CLICKHOUSE_USER": "truncating"}, status=1)
    assert "Limit for result exceeded" in result.stderr


def test_every_request_disables_the_query_cache(cluster, tmp_path):
    """The proxy acts as ClickHouse 24.4 with use_query_cache=1 in the profile."""

    def handle_request(forward, body, headers):
        if "use_query_cache=0" not in proxy.request_path:
            return 500, b"Code: 719. DB::Exception: The query result was not cached"
        proxy.request_path = "/?insert_distributed_sync=1"
        return forward(body)

    db = create_growing_store(tmp_path / "t.db").db
    with Proxy(cluster.servers[0], handle_request) as proxy:
        cluster.push_store(db, url=proxy.url)
    cluster.assert_matches_stores(db)


def test_concurrent_pushes_of_a_store_are_rejected(cluster, tmp_path):
    db = create_growing_store(tmp_path / "t.db").db
    with db.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert "being pushed already" in cluster.push_store(db, status=1).stderr


def test_a_shard_that_is_down_fails_the_push_and_loses_nothing(cluster, tmp_path):
    db = create_growing_store(tmp_path / "t.db").db
    # A restart would restore the parts that TRUNCATE has only deactivated.
    cluster.servers[1].execute_statement("DROP DATABASE instr")
    cluster.servers[1].apply_script("tables.sql")
    cluster.servers[1].kill()
    try:
        assert "answered with status" in cluster.push_store(db, status=1).stderr
        # Even with skip_unavailable_shards, a missing shard must not look like an empty one.
        statements = []

        def handle_request(forward, body, headers):
            statements.append(zlib.decompress(body))
            return forward(body)

        with Proxy(cluster.servers[0], handle_request) as proxy:
            cluster.push_store(db, url=proxy.url, env={"CLICKHOUSE_USER": "skip_shards"}, status=1)
        assert b"SELECT run, fingerprint" in statements[-1]
    finally:
        cluster.servers[1].start(cluster.servers)
        wait_until(cluster.servers[1].is_responding)
    cluster.push_store(db)
    cluster.assert_matches_stores(db)


def test_the_command_of_the_systemd_unit_pushes_the_store(cluster, tmp_path):
    unit = (ROOT / "deploy/systemd/system/instr-push.service").read_text()
    db = create_growing_store(tmp_path / "t.db").db
    settings = {"CLICKHOUSE_URL": cluster.servers[0].url, "PUSH_OPTIONS": "--database instr_fleet"}
    env = {**LOGIN, **settings, "INSTR_DB": db, "PATH": BIN, "no_proxy": "*"}
    run_command("/bin/sh", "-c", re.search(r"ExecStart=(.*)", unit)[1], env=env)
    cluster.assert_matches_stores(db)


def test_other_commands_do_not_load_libcurl():
    assert "libcurl" not in run_command("ldd", BIN / "instr-query").stdout
