"""Runs the example named by ORDIO_PROGRAM, and servers of the test's own on loopback."""
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest

EXAMPLE = os.environ["ORDIO_PROGRAM"]
HOST = "127.0.0.1"
PATIENCE = 20  # seconds; only a failing test waits this long

os.environ["PATH"] += ":/usr/sbin"


class Lines:
    """The lines that have come from some files so far."""

    def __init__(self):
        self.lines = []
        self.changed = threading.Condition()

    def add(self, line):
        with self.changed:
            self.lines.append(line)
            self.changed.notify_all()

    def follow(self, file):
        def read():
            with file:
                for line in file:
                    self.add(line.decode("latin-1").rstrip("\r\n"))

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        return reader

    def wait(self, is_enough):
        with self.changed:
            if not self.changed.wait_for(lambda: is_enough(self.lines), PATIENCE):
                latest = "\n".join(line[:200] for line in self.lines[-20:])
                raise AssertionError(f"waited in vain, after {len(self.lines)} lines:\n{latest}")
            return list(self.lines)

    def wait_for_count(self, count):
        return self.wait(lambda lines: len(lines) >= count)

    def wait_for_text(self, text, times=1):
        return self.wait(lambda lines: self.count(text) >= times)

    def count(self, text):
        """The lines where it starts a word: "ready" is not in "Address already in use"."""
        return sum(bool(re.search(r"(?<!\w)" + re.escape(text), line)) for line in self.lines)


class Process:
    def __init__(self, command, variables):
        self.name = os.path.basename(command[0])
        # It must not outlive a test that is killed.
        self.child = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *map(str, command)], env={**os.environ, **variables},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.out, self.err = Lines(), Lines()
        self.readers = [self.out.follow(self.child.stdout), self.err.follow(self.child.stderr)]

    def feed(self, lines):
        self.child.stdin.write("".join(line + "\n" for line in lines).encode())
        self.child.stdin.flush()

    def finish(self):
        """Ends its input, and returns its exit status."""
        self.child.stdin.close()
        status = self.child.wait(PATIENCE)
        for reader in self.readers:
            reader.join()
        assert not re.search("Sanitizer|runtime error", "\n".join(self.err.lines)), self.err.lines
        return status

    def end(self, how=signal.SIGKILL):
        self.child.send_signal(how)
        return self.finish()

    def print_log(self):
        """Its end, which unittest's buffer shows only if the test has failed."""
        print(f"{self.name} ended with status {self.child.returncode}", *self.err.lines[-10:],
              sep="\n    ", file=sys.stderr)

    def freeze(self):
        self.child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.child.pid, os.WSTOPPED)

    def thaw(self):
        self.child.send_signal(signal.SIGCONT)


def wait_for_unread(port, count):
    """Until a connection to the server at this port holds so many bytes that it has not read.
    The kernel has no event for that."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with open("/proc/net/tcp") as table:
            for _, local, _, state, queues, *_ in map(str.split, table):
                if local.endswith(f":{port:04X}") and state == "01":
                    if int(queues.split(":")[1], 16) >= count:
                        return
        time.sleep(0.01)
    raise AssertionError(f"port {port} was not sent {count} bytes")


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = folder.name

    def start(self, *command, **variables):
        process = Process(command, variables)
        self.addCleanup(process.print_log)
        self.addCleanup(process.end)
        return process

    def run_tool(self, *command, lines=()):
        tool = self.start(*command)
        tool.feed(lines)
        self.assertEqual(tool.finish(), 0, tool.err.lines)
        return tool.out.lines

    def reserve_port(self):
        """A free port that stays the test's own, also while its server is down."""
        holder = socket.socket()
        self.addCleanup(holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        return holder.getsockname()[1]
