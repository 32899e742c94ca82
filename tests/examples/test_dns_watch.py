#!/usr/bin/env -S python3 -B
"""examples/dns_watch.c against dnsmasq, which answers at many loopback addresses."""
import os
import socket
import unittest

from harness import EXAMPLE, HOST, Case

NAME = "plc.test"
SITE_SIZE = int(os.environ.get("ORDIO_TEST_SITE_SIZE", 100))


class DnsWatch(Case):
    def setUp(self):
        super().setUp()
        # While the test holds it at one address, no other socket is given this port at all of them.
        holder = socket.socket(type=socket.SOCK_DGRAM)
        self.addCleanup(holder.close)
        holder.bind((HOST, 0))
        self.port = holder.getsockname()[1]

    def hosts(self, site, count=SITE_SIZE):
        return [f"127.{site}.{n // 250}.{n % 250 + 1}" for n in range(count)]

    def serve(self, hosts, *options):
        server = self.start(
            "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts",
            "--bind-interfaces", f"--port={self.port}", "--local=/test/",
            *(f"--listen-address={host}" for host in hosts), *options)
        server.err.wait_for_text("started")
        return server

    def watch(self, hosts, name=NAME, **variables):
        return self.start(EXAMPLE, name, *(f"{host}:{self.port}" for host in hosts), **variables)

    def await_answers(self, watcher, hosts, answer):
        def all_say_it(lines):
            latest = dict(line.split(" ", 1) for line in lines)
            return all(latest.get(f"{host}:{self.port}") == answer for host in hosts)

        watcher.out.wait(all_say_it)

    def assert_only(self, watcher, site, *answers):
        """A timeout is always possible on a busy machine."""
        said = {line.split(" ", 1)[1] for line in watcher.out.lines
                if line.startswith(f"127.{site}.")}
        self.assertLessEqual(said, {*answers, "Connection timed out"})

    def test_one_site_is_killed_and_restarted_beside_another(self):
        steady, shaky = self.hosts(1), self.hosts(2)
        self.serve(steady, f"--host-record={NAME},127.9.0.1")
        server = self.serve(shaky, f"--host-record={NAME},127.9.0.2")
        watcher = self.watch(host for pair in zip(steady, shaky) for host in pair)
        self.await_answers(watcher, shaky, "127.9.0.2")
        server.end()
        self.await_answers(watcher, shaky, "Connection refused")
        self.serve(shaky, f"--host-record={NAME},127.9.0.3")
        self.await_answers(watcher, shaky, "127.9.0.3")
        self.await_answers(watcher, steady, "127.9.0.1")
        self.assert_only(watcher, 1, "127.9.0.1")
        self.assert_only(watcher, 2, "127.9.0.2", "Connection refused", "127.9.0.3")

    def test_a_frozen_server_times_out_and_comes_back_through_faults(self):
        hosts = self.hosts(1, 10)
        server = self.serve(hosts, f"--host-record={NAME},127.9.0.1")
        server.freeze()
        faults = "lose,p=20%; duplicate,p=20%; late=300ms,p=20%; wrong-peer,p=50%"
        watcher = self.watch(hosts, ORDIO_TEST_FAULTS=faults)
        self.await_answers(watcher, hosts, "Connection timed out")
        server.thaw()
        self.await_answers(watcher, hosts, "127.9.0.1")
        self.assert_only(watcher, 1, "127.9.0.1")

    def test_answers_of_every_shape(self):
        hosts = self.hosts(1, 1)
        self.serve(hosts, f"--host-record={NAME},127.9.0.2", f"--host-record={NAME},127.9.0.1",
                   f"--cname=alias.test,{NAME}", "--txt-record=words.test,hello")
        for name, answer in (("alias.test.", "127.9.0.1"), ("absent.test", "no such name"),
                             ("words.test", "no address"),
                             ("elsewhere.example", "the server will not say")):
            self.await_answers(self.watch(hosts, name), hosts, answer)

    def test_bad_arguments_are_explained(self):
        server = f"{HOST}:{self.port}"
        for arguments, words in (([], "give a name"), (["a..b", server], "no domain name"),
                                 (["a." * 128, server], "no domain name"),
                                 ([NAME, HOST], "no port")):
            watcher = self.start(EXAMPLE, *arguments)
            self.assertEqual((watcher.finish(), watcher.err.count(words)), (2, 1))


unittest.main(buffer=True)
