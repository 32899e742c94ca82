#!/usr/bin/env -S python3 -B
"""examples/gateway.c between clients and an unreliable device of the test's own."""
import contextlib
import socket
import socketserver
import threading
import unittest

from harness import EXAMPLE, HOST, PATIENCE, Case


class Meter(socketserver.ThreadingTCPServer):
    """Answers a line in capitals, unless that tells it to misbehave."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, port):
        super().__init__((HOST, port), None)
        self.may_answer = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def finish_request(self, request, _):
        with contextlib.suppress(ConnectionError), request.makefile("rb") as lines:
            for line in lines:
                if line == b"hang up\n":
                    break
                if line == b"be late\n":
                    self.may_answer.wait()
                if line != b"ignore\n":
                    request.sendall(line.upper())


class Gateway(Case):
    def setUp(self):
        super().setUp()
        self.port, self.meter_port = self.reserve_port(), self.reserve_port()

    def start_gateway(self):
        gateway = self.start(EXAMPLE, f"{HOST}:{self.port}", f"{HOST}:{self.meter_port}")
        gateway.err.wait_for_text("ready")

    def start_meter(self):
        meter = Meter(self.meter_port)
        self.addCleanup(meter.server_close)
        self.addCleanup(meter.shutdown)
        return meter

    def ask(self, *lines):
        """Returns the replies of a new client."""
        with socket.create_connection((HOST, self.port), PATIENCE) as client:
            client.sendall("".join(line + "\n" for line in lines).encode())
            replies = client.makefile()
        self.addCleanup(replies.close)
        return (replies.readline().rstrip("\n") for _ in lines)

    def test_each_client_gets_its_own_replies_in_order(self):
        self.start_meter()
        self.start_gateway()
        asked = [[f"client {i} line {n}" for n in range(10)] for i in range(20)]
        for lines, replies in [(lines, self.ask(*lines)) for lines in asked]:
            self.assertEqual(list(replies), [line.upper() for line in lines])

    def test_service_goes_on_after_a_late_start_a_hang_up_and_a_silence(self):
        self.start_gateway()
        replies = self.ask("a", "hang up", "b", "ignore", "c")
        self.start_meter()
        self.assertEqual(list(replies), ["A", "ERROR", "B", "ERROR", "C"])

    def test_a_late_reply_reaches_nobody(self):
        meter = self.start_meter()
        self.start_gateway()
        replies = self.ask("be late", "a")
        self.assertEqual(next(replies), "ERROR")
        meter.may_answer.set()
        self.assertEqual(next(replies), "A")


unittest.main(buffer=True)
