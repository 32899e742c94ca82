#!/usr/bin/env -S python3 -B
"""examples/mqtt_bridge.c between two mosquitto brokers."""
import os
import pwd
import signal
import unittest

from harness import EXAMPLE, HOST, Case, wait_for_unread


class Broker:
    """Saves its sessions only when it is ended by SIGTERM."""

    def __init__(self, case, name):
        self.case, self.port = case, case.reserve_port()
        self.user, self.password = name, name + " secret"
        self.path = f"{case.folder}/{name}"
        case.run_tool("mosquitto_passwd", "-c", "-b", self.path + ".users", name, self.password)
        with open(self.path + ".conf", "w") as config:
            print(f"listener {self.port} {HOST}", f"password_file {self.path}.users",
                  f"user {pwd.getpwuid(os.getuid()).pw_name}", "max_queued_messages 0",
                  "persistence true", f"persistence_location {case.folder}/",
                  f"persistence_file {name}.db", "set_tcp_nodelay true",
                  "log_dest stderr", "log_type all", sep="\n", file=config)
        self.start()

    def start(self):
        self.process = self.case.start("mosquitto", "-c", self.path + ".conf")
        self.log = self.process.err
        self.log.wait_for_text("running")

    def restart(self, how=signal.SIGKILL):
        self.process.end(how)
        self.start()

    def listen_with_tls(self):
        """On a second port, which it returns."""
        port = self.case.reserve_port()
        self.case.run_tool(
            "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-noenc", "-subj", "/CN=" + self.user, "-addext", "subjectAltName=IP:" + HOST,
            "-keyout", self.path + ".key", "-out", self.path + ".pem")
        with open(self.path + ".conf", "a") as config:
            print(f"listener {port} {HOST}", f"certfile {self.path}.pem",
                  f"keyfile {self.path}.key", sep="\n", file=config)
        self.restart()
        return port

    def access(self):
        return "-h", HOST, "-p", self.port, "-u", self.user, "-P", self.password

    def publish(self, messages, qos=1, topic="plant/flow"):
        self.case.run_tool("mosquitto_pub", *self.access(), "-q", qos, "-t", topic, "-l",
                           lines=messages)

    def subscribe(self):
        """In a session that lasts."""
        before = self.log.count("Sending SUBACK to watcher")
        watcher = self.case.start("mosquitto_sub", *self.access(), "-q", 1, "-t", "#", "-c",
                                  "-i", "watcher")
        self.log.wait_for_text("Sending SUBACK to watcher", before + 1)
        return watcher


def numbered(first, count, width=0):
    return [str(n).ljust(width, ".") for n in range(first, first + count)]


class Bridge(Case):
    def setUp(self):
        super().setUp()
        self.source, self.sink = Broker(self, "source"), Broker(self, "sink")
        self.watcher = self.sink.subscribe()

    def start_bridge(self, topics="plant/#", source_port=None, **variables):
        source = f"{HOST}:{source_port or self.source.port}"
        return self.start(
            EXAMPLE, source, f"{HOST}:{self.sink.port}", topics, "bridge",
            **{"SOURCE_USER": "source", "SOURCE_PASSWORD": self.source.password,
               "SINK_USER": "sink", "SINK_PASSWORD": self.sink.password, **variables})

    def start_working_bridge(self, *arguments, **variables):
        bridge = self.start_bridge(*arguments, **variables)
        bridge.err.wait_for_text("is up", 2)
        return bridge

    def save_watchers_session(self):
        """From here on the sink keeps the watcher's messages, even after it was killed."""
        self.watcher.end()
        self.sink.restart(signal.SIGTERM)

    def expect(self, messages):
        """Each at least once, and at first in order."""
        got = self.watcher.out.wait(lambda lines: messages[-1] in lines[-1:])
        self.assertEqual(list(dict.fromkeys(got)), messages)

    def strand_in_frozen_sink(self, messages):
        """The source lets 20 go unacknowledged."""
        self.sink.process.freeze()
        self.source.publish(messages)
        wait_for_unread(self.sink.port, sum(len("HL..plant/flowID" + m) for m in messages[:20]))

    def test_messages_cross_in_order_and_each_is_acknowledged(self):
        self.start_working_bridge()
        messages = numbered(0, 1000) + numbered(1000, 3, width=500_000)
        self.source.publish(["unwanted"], topic="office/door")
        self.source.publish(messages)
        self.source.log.wait_for_text("Received PUBACK from bridge", len(messages))
        self.source.publish(["at most once"], qos=0)
        self.assertEqual(self.watcher.out.wait_for_count(1004), messages + ["at most once"])

    def test_packets_may_come_a_byte_at_a_time(self):
        topic = "plant/" + "long" * 50
        self.start_working_bridge(topic, ORDIO_TEST_FAULTS="short=1")
        self.source.publish(numbered(0, 30), topic=topic)
        self.expect(numbered(0, 30))

    def test_it_subscribes_again_when_the_source_is_killed(self):
        self.start_working_bridge()
        for first in 0, 50:
            self.source.publish(numbered(first, 50))
            self.expect(numbered(0, first + 50))
            self.source.restart()
            self.source.log.wait_for_text("Sending SUBACK to bridge")
        self.source.publish(["100"])
        self.expect(numbered(0, 101))

    def test_what_a_killed_sink_had_not_acknowledged_is_sent_again_after_the_login(self):
        self.save_watchers_session()
        self.start_working_bridge()
        self.strand_in_frozen_sink(numbered(0, 100))
        self.assertEqual(self.source.log.count("Received PUBACK from bridge"), 0)
        self.sink.restart()
        self.watcher = self.sink.subscribe()
        self.expect(numbered(0, 100))
        self.assertEqual(self.sink.log.count("New connection from"), 2)  # it threw nobody out

    def test_a_killed_bridge_loses_nothing_and_logs_in_through_its_backlog(self):
        self.save_watchers_session()
        bridge = self.start_working_bridge()
        stranded, backlog = numbered(0, 5), numbered(5, 100, width=20_000)
        self.strand_in_frozen_sink(stranded)
        bridge.end()
        self.sink.restart()
        self.source.publish(backlog)
        self.watcher = self.sink.subscribe()
        self.start_bridge()
        self.expect(stranded + backlog)

    def test_an_acknowledgement_does_not_cross_to_the_next_connection(self):
        self.start_working_bridge()
        self.strand_in_frozen_sink(numbered(0, 10))
        self.source.restart()
        self.source.log.wait_for_text("Sending SUBACK to bridge")
        self.sink.process.thaw()
        self.source.publish(numbered(10, 11))
        self.expect(numbered(0, 21))
        self.source.log.wait_for_text("Received PUBACK from bridge (Mid: 11,")
        self.assertEqual(self.source.log.count("Received PUBACK from bridge"), 11)

    def test_pings_go_on_while_acknowledgements_wait_and_a_silent_broker_is_left(self):
        bridge = self.start_working_bridge(KEEP_ALIVE_S="2")
        self.strand_in_frozen_sink(numbered(0, 10))
        pings = self.source.log.count("Received PINGREQ from bridge")
        bridge.err.wait_for_text("nothing answers")
        self.source.log.wait_for_text("Received PINGREQ from bridge", pings + 2)
        self.sink.process.thaw()
        self.sink.log.wait_for_text("Sending CONNACK to bridge", 2)
        self.expect(numbered(0, 10))

    def test_messages_cross_over_tls_and_after_a_restart(self):
        self.start_working_bridge(source_port=self.source.listen_with_tls(),
                                  SOURCE_CA=self.source.path + ".pem")
        messages = numbered(0, 100) + numbered(100, 2, width=500_000)
        self.source.publish(messages)
        self.expect(messages)
        self.source.restart()
        self.source.log.wait_for_text("Sending SUBACK to bridge")
        self.source.publish(["again"])
        self.expect(messages + ["again"])

    def test_a_broker_from_another_authority_is_named_and_gets_no_password(self):
        self.sink.listen_with_tls()
        bridge = self.start_bridge(source_port=self.source.listen_with_tls(),
                                   SOURCE_CA=self.sink.path + ".pem")
        bridge.err.wait_for_text("unknown authority")
        self.assertEqual(self.source.log.count("as bridge"), 0)

    def test_a_wrong_password_is_named(self):
        bridge = self.start_bridge(SINK_PASSWORD="guess")
        sink = f"{HOST}:{self.sink.port}"
        first = next(line for line in bridge.err.wait_for_text(sink) if sink in line)
        self.assertIn("refused the user name or password", first)  # though it hangs up at once

    def test_a_packet_that_is_too_long_is_named_and_not_acknowledged(self):
        bridge = self.start_working_bridge()
        self.source.publish(numbered(0, 1, width=2 << 20))
        bridge.err.wait_for_text("a frame is longer than")
        self.assertEqual(self.source.log.count("Received PUBACK from bridge"), 0)


unittest.main(buffer=True)
