#!/usr/bin/env -S python3 -B
"""examples/store_and_forward.c between clients and an upstream server of the test's own."""
import contextlib
import os
import socket
import socketserver
import threading
import unittest

from harness import EXAMPLE, HOST, PATIENCE, Case, Lines

BLOCK = 4096


class Upstream(socketserver.ThreadingTCPServer):
    """Gives its first records the `answers`, of which None is a hang-up, and the rest an OK."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, port, answers):
        super().__init__((HOST, port), None)
        self.records, self.answers = Lines(), iter(answers)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def finish_request(self, request, _):
        with contextlib.suppress(ConnectionError), request.makefile("rb") as lines:
            for line in lines:
                answer = next(self.answers, b"OK\n")
                self.records.add(line.decode("latin-1").rstrip("\n"))
                if not answer:
                    break
                request.sendall(answer)


class Client:
    def __init__(self, case):
        self.socket = socket.create_connection((HOST, case.port), PATIENCE)
        case.addCleanup(self.socket.close)

    def send(self, *records):
        self.socket.sendall("".join(record + "\n" for record in records).encode())
        return self

    def acknowledged(self, count):
        """How many records are, out of the next `count`, before the server hangs up."""
        got = b""
        with contextlib.suppress(ConnectionError):
            while len(got) < 3 * count and (more := self.socket.recv(3 * count - len(got))):
                got += more
        assert got == b"OK\n" * (len(got) // 3), got
        return len(got) // 3


class StoreAndForward(Case):
    def setUp(self):
        super().setUp()
        self.port, self.upstream_port = self.reserve_port(), self.reserve_port()
        self.journal = self.folder + "/journal"
        self.command = (EXAMPLE, f"{HOST}:{self.port}", self.journal,
                        f"{HOST}:{self.upstream_port}")

    def start_server(self, faults=""):
        server = self.start(*self.command, ORDIO_TEST_FAULTS=faults)
        server.err.wait_for_text("ready")
        return server

    def start_upstream(self, *answers):
        self.upstream = Upstream(self.upstream_port, answers)
        self.addCleanup(self.upstream.server_close)
        self.addCleanup(self.upstream.shutdown)

    def forwarded(self):
        """All that the upstream server has, once it has a record that was stored last."""
        self.assertEqual(Client(self).send("last").acknowledged(1), 1)
        return self.upstream.records.wait(lambda records: records[-1:] == ["last"])[:-1]

    def test_records_of_many_clients_arrive_once_and_in_order_and_leave_no_data_behind(self):
        self.start_upstream()
        self.start_server()
        sent = [[f"{client} {n}" for n in range(10)] for client in range(30)]
        clients = [Client(self).send(*records) for records in sent]
        for client in clients:
            client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual([client.acknowledged(11) for client in clients], [10] * 30)
        got = self.forwarded()
        self.assertEqual(sorted(got, key=lambda record: int(record.split()[0])), sum(sent, []))
        self.assertLess(os.stat(self.journal).st_blocks * 512, 30 * BLOCK)

    def test_a_kill_midway_loses_nothing_that_was_acknowledged(self):
        acknowledged = []
        for life in range(4):
            if life == 2:
                self.start_upstream()
            server = self.start_server()
            sent = [[f"{life} {client} {n}" for n in range(500)] for client in range(3)]
            clients = [Client(self).send(*records) for records in sent]
            self.assertEqual([client.acknowledged(10) for client in clients], [10] * 3)
            server.end()
            for client, records in zip(clients, sent):
                acknowledged += records[:10 + client.acknowledged(490)]
        self.start_server()
        got = self.forwarded()
        self.assertEqual(set(acknowledged) - set(got), set())
        self.assertLessEqual(len(got) - len(set(got)), 2)  # one for each kill while it forwarded

    def test_a_record_is_sent_again_until_the_upstream_server_takes_it(self):
        self.start_upstream(None, b"NO\n", None, None)
        self.start_server()
        self.assertEqual(Client(self).send("a", "b").acknowledged(2), 2)
        self.assertEqual(self.forwarded(), ["a"] * 5 + ["b"])

    def test_a_failed_write_or_sync_is_not_acknowledged_and_ends_the_server(self):
        for fault, words in (("error,op=write", "cannot write"), ("failed-sync", "cannot sync"),
                             ("error-after,op=write", "cannot write")):
            server = self.start_server(fault + ",device=journal,nth=3")
            self.assertEqual(Client(self).send("a", "b", "c", "d").acknowledged(4), 2)
            self.assertEqual(server.finish(), 1)
            self.assertEqual(server.err.count(words + " the journal: Input/output error"), 1)
        self.start_upstream()
        self.start_server()
        self.assertEqual([record for record in self.forwarded() if record != "c"], ["a", "b"] * 3)

    def test_a_full_disk_drops_only_the_client_that_met_it(self):
        self.start_upstream()
        server = self.start_server("error=ENOSPC,op=write,device=journal,nth=2")
        other = Client(self)
        self.assertEqual(Client(self).send("a", "b", "c").acknowledged(3), 1)
        server.err.wait_for_text("No space left")
        self.assertEqual(other.send("d").acknowledged(1), 1)
        self.assertEqual(self.forwarded(), ["a", "d"])

    def test_a_slow_write_is_not_taken_for_a_hole(self):
        self.start_upstream()
        self.start_server("delay=300ms,op=write,device=journal,nth=1")
        clients = [Client(self).send(record) for record in "ab"]
        self.assertEqual([client.acknowledged(1) for client in clients], [1, 1])
        self.assertEqual(sorted(self.forwarded()), ["a", "b"])

    def test_a_restart_skips_what_was_torn(self):
        blocks = [b"", b"one\n", b"no en", b"\0\0\0start\n", b"no\0\0\0dle\n", b"", b"two\n"]
        with open(self.journal, "wb") as journal:
            journal.write(b"".join(block.ljust(BLOCK, b"\0") for block in blocks) + b"to")
        self.start_upstream()
        self.start_server()
        self.upstream.records.wait_for_count(2)
        self.assertEqual(self.forwarded(), ["one", "two"])

    def test_bad_input_from_one_client_disturbs_no_other(self):
        self.start_upstream()
        server = self.start_server()
        good, longest = Client(self), "x" * (BLOCK - 1)
        good.socket.sendall(b"half ")
        for bad in "nul\0byte", longest + "x", longest * 8:
            self.assertEqual(Client(self).send("fine", bad, "late").acknowledged(3), 1)
        quitter = Client(self)
        quitter.socket.sendall(b"no end")
        quitter.socket.close()
        self.assertEqual(good.send("and half", longest).acknowledged(2), 2)
        self.assertEqual(self.forwarded(), ["fine"] * 3 + ["half and half", longest])
        server.err.wait_for_text("lost its place")

    def test_it_is_not_ready_until_it_has_the_port_that_its_predecessor_left(self):
        with socket.create_server((HOST, self.port)):  # as io_uring keeps a dead server's
            server = self.start(*self.command)
            server.err.wait_for_text("Address already in use")
            self.assertEqual(server.err.count("ready"), 0)
        server.err.wait_for_text("ready")
        self.assertEqual(Client(self).send("a").acknowledged(1), 1)

    def test_a_second_server_is_kept_off_the_journal(self):
        self.start_server()
        second = self.start(*self.command)
        self.assertEqual((second.finish(), second.err.count("to itself")), (1, 1))


unittest.main(buffer=True)
