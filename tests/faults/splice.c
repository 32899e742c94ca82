/* ORDIO_SPLICE, also under faults. */
#include "fixture.h"
#include "folder.h"
#include "probe.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SIZE = 200 * 1000
};

struct route {
    char data[SIZE];
    char received[SIZE];
    ordio_device disk;
    ordio_device socket;
    int far_end;
    int pipe[2];
};

static ordio_device add_disk(struct rig *rig, ordio_device_options options)
{
    return probe_adopt(rig, open("disk", O_RDWR), options)->device;
}

/* The pipe blocks, and the socket holds a fraction of the file. */
static struct route *route_new(struct rig *rig)
{
    struct route *route = rig_keep(rig, sizeof *route, NULL);
    for (size_t i = 0; i < SIZE; i++)
        route->data[i] = (char)(i % 251);
    enter_new_tmpfs_folder(rig);
    assert_int_equal(write(keep_fd(rig, creat("disk", 0600)), route->data, SIZE), SIZE);
    route->disk = add_disk(rig, (ordio_device_options){0});

    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_int_equal(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)), 0);
    route->socket = probe_adopt(rig, ends[0], (ordio_device_options){0})->device;
    route->far_end = keep_fd(rig, ends[1]);

    assert_int_equal(pipe(route->pipe), 0);
    keep_fd(rig, route->pipe[0]);
    assert_true(fcntl(keep_fd(rig, route->pipe[1]), F_SETPIPE_SZ, 1 << 20) > SIZE);
    return route;
}

static ordio_op fill(const struct route *route, uint64_t offset, uint64_t length)
{
    return (ordio_op){ORDIO_READ,       ORDIO_SPLICE,    route->disk, .pipe = route->pipe[1],
                      .length = length, .offset = offset};
}

static ordio_op drain(const struct route *route, uint64_t length)
{
    return (ordio_op){ORDIO_WRITE, ORDIO_SPLICE, route->socket, .pipe = route->pipe[0],
                      .length = length};
}

/* Between two plain writes, with which it must not be joined. */
static void expect_passage(struct rig *rig, struct route *route)
{
    const int length = SIZE - 7;
    assert_int_equal(run_one(rig->stream, fill(route, 7, SIZE)).result, length);
    ordio_op ops[] = {write_text(route->socket, "<"), drain(route, length),
                      write_text(route->socket, ">")};
    assert_int_equal(ordio_submit(rig->stream, ops, COUNT_OF(ops)), 0);
    expect_text(route->far_end, "<");
    receive_exactly(route->far_end, route->received, length);
    assert_memory_equal(route->received, route->data + 7, length);
    expect_text(route->far_end, ">");
    expect_completion(rig->stream, ops[0].id, 1);
    expect_completion(rig->stream, ops[1].id, length);
    expect_completion(rig->stream, ops[2].id, 1);
}

RIG_TEST(a_file_reaches_a_socket_through_a_pipe_whole_and_in_order)
{
    expect_passage(rig, route_new(rig));
}

RIG_TEST(short_splices_are_continued)
{
    struct route *route = route_new(rig);
    inject(rig, "short=5000");
    expect_passage(rig, route);
    assert_true(injected(rig, ORDIO_FAULT_SHORT) >= 2);
}

RIG_TEST(short_reads_take_no_more_of_the_pipe_than_a_whole_one)
{
    struct route *route = route_new(rig);
    const int length = 128 * 1024 - 7;
    assert_int_equal(fcntl(route->pipe[1], F_SETPIPE_SZ, length), length + 7);
    inject(rig, "short=1");
    assert_int_equal(run_one(rig->stream, fill(route, 7, length)).result, length);
    expect_injected(rig, ORDIO_FAULT_SHORT, 1);
    assert_int_equal(read(route->pipe[0], route->received, SIZE), length);
    assert_memory_equal(route->received, route->data + 7, length);
}

RIG_TEST(a_full_ring_holds_it_up_in_both_directions)
{
    struct route *route = route_new(rig);
    inject(rig, "ring-full=30ms");
    const ordio_op ops[] = {fill(route, 0, 100), drain(route, 100)};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        uint64_t start_ns = ordio_now_ns();
        assert_int_equal(run_one(rig->stream, ops[i]).result, 100);
        assert_true(ordio_now_ns() - start_ns >= 30 * MS);
    }
    receive_exactly(route->far_end, route->received, 100);
    assert_memory_equal(route->received, route->data, 100);
}

RIG_TEST(a_deadline_ends_one_that_waits_for_a_full_ring)
{
    struct route *route = route_new(rig);
    inject(rig, "ring-full=100ms");
    ordio_op op = expiring_in(20 * MS, fill(route, 0, 100));
    assert_int_equal(run_one(rig->stream, op).result, -ETIMEDOUT);
    assert_int_equal(poll(&(struct pollfd){route->pipe[0], POLLIN, 0}, 1, 0), 0);
}

RIG_TEST(faults_that_need_the_bytes_spare_it)
{
    struct route *route = route_new(rig);
    const char *rules[] = {"corrupt", "duplicate"};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        inject(rig, rules[i]);
        assert_int_equal(run_one(rig->stream, fill(route, 0, 100)).result, 100);
        assert_int_equal(run_one(rig->stream, drain(route, 100)).result, 100);
        receive_exactly(route->far_end, route->received, 100);
        assert_memory_equal(route->received, route->data, 100);
    }
    expect_injected(rig, ORDIO_FAULT_CORRUPT, 0);
}

RIG_TEST(trouble_with_the_pipe_is_not_waited_for_nor_blamed_on_the_device)
{
    struct route *route = route_new(rig);
    assert_int_equal(run_one(rig->stream, drain(route, 1)).result, -EINVAL);
    assert_true(fcntl(route->pipe[1], F_SETPIPE_SZ, 1) < SIZE);
    assert_int_equal(run_one(rig->stream, fill(route, 0, SIZE)).result, -ENOBUFS);

    int kept[2];
    assert_int_equal(pipe(kept), 0);
    close(kept[0]);
    route->pipe[1] = keep_fd(rig, kept[1]);
    assert_int_equal(run_one(rig->stream, fill(route, 0, 1)).result, -EBADF);
    assert_int_equal(pipe(kept), 0);
    close(kept[1]);
    route->pipe[0] = keep_fd(rig, kept[0]);
    assert_int_equal(run_one(rig->stream, drain(route, 1)).result, -EINVAL);
    route->pipe[0] = -1;
    assert_int_equal(run_one(rig->stream, drain(route, 1)).result, -EBADF);
    assert_int_equal(rig_inspect(rig, route->disk).errors.outages, 0);
    assert_int_equal(rig_inspect(rig, route->socket).errors.outages, 0);
}

RIG_TEST(a_deadline_ends_one_that_waits_for_the_socket)
{
    struct route *route = route_new(rig);
    assert_int_equal(run_one(rig->stream, fill(route, 0, SIZE)).result, SIZE);
    ordio_completion done = run_one(rig->stream, expiring_in(20 * MS, drain(route, SIZE)));
    assert_int_equal(done.result, -ETIMEDOUT);
    assert_int_equal(read(route->pipe[0], route->received, SIZE), SIZE - done.transferred);
}

RIG_TEST(a_peer_that_leaves_fails_one_that_waits_for_the_socket)
{
    struct route *route = route_new(rig);
    assert_int_equal(run_one(rig->stream, fill(route, 0, SIZE)).result, SIZE);
    submit_one(rig->stream, drain(route, SIZE));
    receive_exactly(route->far_end, route->received, 1);
    shutdown(route->far_end, SHUT_RDWR);
    ordio_completion done = reap_one(rig->stream);
    assert_true(done.result < 0 && done.may_have_taken_effect);
}

RIG_TEST(what_cannot_be_spliced_is_refused)
{
    struct route *route = route_new(rig);
    ordio_op ops[] = {fill(route, 0, 1), fill(route, 0, 1), drain(route, 1), drain(route, 1)};
    ops[0].device = route->socket;
    ops[1].device = add_disk(rig, (ordio_device_options){.bounce = true});
    ops[2].device = route->disk;
    adopt_pair(rig, SOCK_SEQPACKET, &ops[3].device);
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        assert_int_equal(run_one(rig->stream, ops[i]).result, -EOPNOTSUPP);

    ops[0].flags |= ORDIO_IDEMPOTENT;
    assert_int_equal(ordio_submit(rig->stream, &ops[0], 1), -EINVAL);
    assert_true(rig_logged(rig, "cannot be repeated"));
    ops[1].kind = ORDIO_READV;
    assert_int_equal(ordio_submit(rig->stream, &ops[1], 1), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_file_reaches_a_socket_through_a_pipe_whole_and_in_order),
        RIGGED(short_splices_are_continued),
        RIGGED(short_reads_take_no_more_of_the_pipe_than_a_whole_one),
        RIGGED(a_full_ring_holds_it_up_in_both_directions),
        RIGGED(a_deadline_ends_one_that_waits_for_a_full_ring),
        RIGGED(faults_that_need_the_bytes_spare_it),
        RIGGED(trouble_with_the_pipe_is_not_waited_for_nor_blamed_on_the_device),
        RIGGED(a_deadline_ends_one_that_waits_for_the_socket),
        RIGGED(a_peer_that_leaves_fails_one_that_waits_for_the_socket),
        RIGGED(what_cannot_be_spliced_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
