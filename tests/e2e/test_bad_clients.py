"""A client that breaks the protocol is dropped and logged, and other clients are unaffected."""

import fcntl
import os
import random
import socket
import struct
import time
from contextlib import suppress

import pytest
from daemon_fixture import MIB
from harness import wait_until
from stores import Function, Module, encode_message, encode_zigzag, make_call_sites

pytest_plugins = ["daemon_fixture"]

FIRST_SITE, CLOCK, STACK = 16, 1, 3
TABLE = Module(make_call_sites(Function("mock_function"))).encode_table()


def encode_hello(version=3, uuid=None, clock_set_by_ns=0):
    uuid = uuid or os.urandom(16)
    offset = time.time_ns() - time.monotonic_ns()
    times = (
        (9, time.monotonic_ns()),
        (10, encode_zigzag(offset - clock_set_by_ns)),
        (14, encode_zigzag(offset)),
    )
    return encode_message(
        (1, encode_message((1, version), (2, uuid), (3, uuid), (7, "mock\0"), *times))
    )


def encode_module(data=TABLE, size=None, offset=0, first=FIRST_SITE):
    part = encode_message((1, first), (2, size or len(data)), (3, offset), (4, data))
    return encode_message((2, encode_message((1, part))))


def encode_batch(*records, events=0, serial=1, sequence=1, first=0):
    thread = encode_message((1, serial), (4, 1 << 20), (5, time.monotonic_ns()))
    start = struct.pack("<IQIQ", CLOCK << 1, time.monotonic_ns(), STACK << 1, 0)
    fields = (1, thread), (2, sequence), (3, first), (4, events), (6, start + b"".join(records))
    return encode_message((3, encode_message(*fields)))


def encode_timed_record(site, frame=100):
    return struct.pack("<Q", FIRST_SITE + site << 1 | frame << 49)


def encode_group_table(*links):
    """Each site has one untimed word. Each of `links` is (previous_site, base_reference)."""
    layout = encode_message((1, "load"), (5, encode_message((1, "pointer"), (3, 8))))
    sites = (
        (6, encode_message((6, previous), (7, encode_zigzag(base)))) for previous, base in links
    )
    return encode_module(
        encode_message((2, "a.c"), (3, encode_message((1, "f"))), (5, layout), *sites)
    )


def encode_thread_list(retired, events):
    return encode_message((4, encode_message((2, retired), (3, events))))


def connect_client(daemon):
    client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    client.connect(str(daemon.socket))
    client.settimeout(60)
    return client


def assert_dropped(daemon, client, reason):
    with client, suppress(ConnectionResetError):
        assert client.recv(1) == b""
    assert f"dropped the client with pid {os.getpid()}: " in daemon.log
    assert reason in daemon.log.splitlines()[-1]


PROTOCOL_VIOLATIONS = {
    "a packet of 18 bytes is not a valid Frame": [b"GET / HTTP/1.1\r\n\r\n"],
    "a frame exceeds the maximum of 128 KiB": [bytes(129 << 10)],
    "speaks protocol 99, and this instrd speaks 3": [encode_hello(version=99)],
    "the UUIDs have 5, 5 and 0 bytes": [encode_hello(uuid=b"short")],
    "the first frame has body 3": [encode_batch()],
    "follows the Hello": [encode_hello(), encode_hello()],
    "after the Hello has body 0": [encode_hello(), encode_message((99, 1))],
    "table_size=2147483648 (maximum 64 MiB)": [encode_hello(), encode_module(size=1 << 31)],
    "at offset 5 do not continue 0 of": [encode_hello(), encode_module(offset=5)],
    "malformed or oversized SiteTable": [encode_hello(), encode_module(b"\xff" * 9)],
    "from 17 on are taken": [encode_hello(), encode_module(), encode_module(first=FIRST_SITE + 1)],
    "which no module of the process covers": [
        encode_hello(),
        encode_batch(encode_timed_record(500), events=1),
    ],
    "needs 8 bytes, and 4 are left": [
        encode_hello(),
        encode_module(),
        encode_batch(encode_timed_record(0)[:4], events=1),
    ],
    "site 0 is in an invalid event group": [encode_hello(), encode_group_table((2, 0), (1, 0))],
    "the records hold 2 events, expected 3": [
        encode_hello(),
        encode_group_table((0, 0), (1, 1)),
        encode_batch(struct.pack("<IQ", FIRST_SITE + 1 << 1 | 1 << 25, 0), events=3),
    ],
    "short tag 7, which stands for no site": [
        encode_hello(),
        encode_module(),
        encode_batch(struct.pack("<I", 7 << 1 | 1), events=1),
    ],
    "invalid size or count": [encode_hello(), encode_batch(first=1 << 63)],
    "too many events": [encode_hello(), *(encode_batch(serial=s, first=1 << 58) for s in (1, 2))],
    "invalid thread list": [encode_hello(), encode_thread_list(1 << 63, 1 << 63)],
}


def test_a_protocol_violation_drops_only_that_client(daemon):
    daemon.start()
    service = daemon.start_service("load 10000")
    for reason, frames in PROTOCOL_VIOLATIONS.items():
        client = connect_client(daemon)
        for frame in frames:
            client.send(frame)
        assert_dropped(daemon, client, reason)
    assert daemon.get_status()["dropped_clients"] == len(PROTOCOL_VIOLATIONS)
    service.finish()
    daemon.stop()
    daemon.assert_events_accounted(service)
    assert daemon.get_event_totals(service)[1] == 0


@pytest.mark.parametrize("previous_site, base_reference", [(1, 2), (3, 0)])
def test_a_reference_outside_an_event_group_is_rejected(daemon, previous_site, base_reference):
    daemon.start()
    client = connect_client(daemon)
    client.send(encode_hello())
    client.send(encode_group_table((0, 0), (previous_site, base_reference)))
    assert_dropped(daemon, client, "site 1 is in an invalid event group")


def test_random_bytes_are_dropped_and_logged_once(daemon):
    daemon.start()
    rng = random.Random(1)
    for _ in range(200):
        with connect_client(daemon) as client:
            client.send(rng.randbytes(rng.randint(1, 300)))
    assert daemon.get_status()["dropped_clients"] == 200
    assert len(daemon.log.splitlines()) < 6


def test_a_client_that_sends_no_frame_times_out(daemon):
    daemon.start()
    assert_dropped(daemon, connect_client(daemon), "no frame arrived within 10 s")


def test_a_mapping_that_could_shrink_is_refused(daemon):
    daemon.start()
    mapping = os.memfd_create("mock", os.MFD_ALLOW_SEALING)
    os.ftruncate(mapping, 16 * MIB)
    fcntl.fcntl(mapping, fcntl.F_ADD_SEALS, fcntl.F_SEAL_GROW)
    client = connect_client(daemon)
    socket.send_fds(client, [encode_hello()], [mapping] * 50)
    os.close(mapping)
    assert_dropped(daemon, client, "not a sealed memfd")
    assert len(os.listdir(f"/proc/{daemon.process.pid}/fd")) < 30


@pytest.mark.parametrize(
    "reason, frame",
    [
        (
            "do not continue",
            lambda n: encode_module(bytes(1 << 16), size=64 * MIB - 1, offset=n << 16),
        ),
        ("too many threads", lambda n: encode_batch(serial=n + 1)),
    ],
)
def test_unbounded_frame_sequences_hit_a_limit(daemon, reason, frame):
    daemon.start()
    client = connect_client(daemon)
    client.send(encode_hello())
    with pytest.raises(ConnectionError):
        for number in range(1 << 20):
            client.send(frame(number))
    assert_dropped(daemon, client, reason)
    daemon.assert_peak_memory_below(256 * MIB)


@pytest.mark.parametrize(
    "part, reason", [(0, "the shared header has slot_count="), (1, "invalid size or count")]
)
def test_a_process_that_corrupts_its_mapping_is_dropped(daemon, part, reason):
    daemon.start()
    other_service = daemon.start_service("load 10000")
    corrupt_service = daemon.start_service("work 10")
    daemon.flush()
    corrupt_service.run_commands(f"corrupt {part}")
    wait_until(lambda: f"dropped the client with pid {corrupt_service.pid}: " in daemon.log)
    assert reason in daemon.log
    other_service.finish()
    daemon.stop()
    assert daemon.assert_events_accounted(other_service) == 0
    assert daemon.get_event_totals(corrupt_service) == (20, 0)


def test_a_process_keeps_its_timeline_when_the_clock_has_been_set(daemon):
    """As after a suspend, the wall clock is an hour ahead of the client's last reading."""
    daemon.start("--flight-recorder", "10s")
    with connect_client(daemon) as client:
        for frame in (
            encode_hello(clock_set_by_ns=3600 * 10**9),
            encode_module(),
            encode_batch(encode_timed_record(0), events=1),
        ):
            client.send(frame)
        wait_until(lambda: daemon.get_status()["stored"])
        daemon.flush()
        assert [row["function"] for row in daemon.query_rows("events")] == ["mock_function"]
        assert daemon.query_rows("runs")[0]["duration_ns"] < 600 * 10**9
