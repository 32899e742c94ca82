#!/usr/bin/env -S python3 -B
"""examples/redis.c against redis-server."""
import signal
import unittest

from harness import EXAMPLE, HOST, Case, wait_for_unread

PASSWORD = "open sesame"


class Redis(Case):
    def setUp(self):
        super().setUp()
        self.port = self.reserve_port()
        self.start_server()

    def start_server(self, *options):
        self.server = self.start(
            "redis-server", "--bind", HOST, "--port", self.port, "--dir", self.folder,
            "--requirepass", PASSWORD, "--save", "", "--appendonly", "yes", *options)
        self.server.out.wait_for_text("Ready to accept connections")

    def cli(self, *words, lines=()):
        return self.run_tool("redis-cli", "-h", HOST, "-p", self.port, "-a", PASSWORD, *words,
                             lines=lines)

    def client(self, **variables):
        return self.start(EXAMPLE, f"{HOST}:{self.port}", REDIS_PASSWORD=PASSWORD, **variables)

    def logged_in_client(self):
        client = self.client()
        client.feed(["PING"])
        self.assertEqual(client.out.wait_for_count(1), ["+PONG"])
        client.out.lines.clear()
        return client

    def test_replies_of_every_shape_however_they_are_cut(self):
        self.cli("SET", "tricky", "a\r\n$9\r\n*2")
        self.cli("SET", "empty", "")
        self.cli("XADD", "log", "1-1", "k", "v")
        talk = {
            "GET tricky": "$9 a $9 *2",
            "MGET empty absent": "*2 $0  $-1",
            "": None,
            " \tINCRBY  n -5 ": ":-5",
            "XRANGE log - +": "*1 *2 $3 1-1 *2 $1 k $1 v",
            "KEYS absent": "*0",
            "LPOP absent 1": "*-1",
            "DEL n": ":1",
            "GET log": "-WRONGTYPE Operation against a key holding the wrong kind of value",
            "PING": "+PONG",
        }
        for faults in "", "short=1", "short=7":
            client = self.client(ORDIO_TEST_FAULTS=faults)
            client.feed(talk)
            self.assertEqual(client.finish(), 0, client.err.lines)
            self.assertEqual(" ".join(client.out.lines), " ".join(filter(None, talk.values())))

    def test_a_long_reply_comes_whole_and_one_too_long_costs_only_itself(self):
        self.cli("EVAL", "for i = 1, 50000 do redis.call('RPUSH', 'list', i) end", 0)
        self.cli("SETRANGE", "huge", 2 << 20, "x")
        client = self.logged_in_client()
        client.feed(["LRANGE list 0 -1", "GET huge"])
        lines = client.out.wait_for_count(100002)
        self.assertEqual(lines[2:-1:2], [str(n) for n in range(1, 50001)])
        self.assertEqual(lines[-1], "-UNANSWERED Message too long")
        client.feed(["LLEN list"])
        self.assertEqual(client.finish(), 1)
        self.assertEqual(client.out.lines[100002:], [":50000"])

    def test_commands_go_out_before_earlier_ones_are_answered(self):
        client = self.logged_in_client()
        self.server.freeze()
        client.feed(["INCR n"] * 5000)
        client.child.stdin.close()
        wait_for_unread(self.port, 64 * len("*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n"))
        self.server.thaw()
        self.assertEqual(client.finish(), 0)
        self.assertEqual(client.out.lines, [f":{n}" for n in range(1, 5001)])

    def test_a_wrong_or_missing_password_is_named(self):
        for variables, words in ({"REDIS_PASSWORD": "guess"}, "WRONGPASS"), ({}, "NOAUTH"):
            client = self.start(EXAMPLE, f"{HOST}:{self.port}", **variables)
            self.assertEqual(client.finish(), 1)
            self.assertEqual((client.out.lines, client.err.count(words)), ([], 1))

    def test_it_needs_no_password_where_the_server_has_none(self):
        self.cli("CONFIG", "SET", "requirepass", "")
        self.assertEqual(self.run_tool(EXAMPLE, f"{HOST}:{self.port}", lines=["INCR n"]), [":1"])

    def test_commands_wait_while_the_server_loads_its_data(self):
        self.cli("EVAL", "for i = 1, 500 do redis.call('SET', i, string.rep(i, 100)) end", 0)
        self.cli("SAVE")
        self.server.end(signal.SIGTERM)
        self.server = self.start(
            "redis-server", "--bind", HOST, "--port", self.port, "--dir", self.folder,
            "--requirepass", PASSWORD, "--key-load-delay", 1000,
            "--loading-process-events-interval-bytes", 1024)
        self.server.out.wait_for_text("Loading RDB")
        client = self.client()
        client.feed(["DBSIZE"])
        self.assertEqual((client.finish(), client.out.lines), (0, [":500"]))

    def test_the_server_is_killed_and_restarted_midway(self):
        """Command n adds n to key n, so each reply shows whose it is, and how often that ran."""
        client = self.logged_in_client()
        count = 3000
        client.feed(f"INCRBY {n} {n}" for n in range(1, 1001))
        client.out.wait_for_count(1000)
        self.server.freeze()
        client.feed(f"INCRBY {n} {n}" for n in range(1001, count + 1))
        client.child.stdin.close()
        wait_for_unread(self.port, 1)
        self.server.end()
        self.start_server()
        self.assertEqual(client.finish(), 1)

        replies, stored = client.out.lines, self.cli("MGET", *range(1, count + 1))
        self.assertEqual((len(replies), len(stored)), (count, count))
        for n, (reply, value) in enumerate(zip(replies, stored), 1):
            was_answered = not reply.startswith("-UN")
            self.assertEqual((reply, value), (f":{n}", str(n)) if was_answered else (reply, ""))
        self.assertTrue(replies[1000].startswith("-UNANSWERED"), replies[1000])
        self.assertEqual(replies[-1], f":{count}")
        self.assertNotIn("NOAUTH", "".join(self.cli("INFO", "errorstats")))

    def test_no_reply_goes_astray_as_connections_keep_breaking(self):
        rules = (f"disconnect,op=exchange,nth={n}" for n in (100, 700, 1500))
        client = self.client(ORDIO_TEST_FAULTS=";".join(rules))
        client.feed(f"INCRBY {n} {n}" for n in range(1, 2001))
        self.assertEqual(client.finish(), 1)
        stored = self.cli("MGET", *range(1, 2001))
        self.assertEqual(len(client.out.lines), 2000)
        for n, (reply, value) in enumerate(zip(client.out.lines, stored), 1):
            allowed = {f":{n}": [str(n)], "-UNANSWERED": [str(n), ""], "-UNSENT": [""]}
            self.assertIn(value, allowed.get(reply.split()[0], []), (n, reply))


unittest.main(buffer=True)
