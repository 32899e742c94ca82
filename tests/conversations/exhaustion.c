/* Allocation N fails, for every N, between a client and a server; and a server runs out of fds. */
#include "greeter.h"
#include "host.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* One allocation fails, so a second try succeeds. */
#define INSIST(call)                 \
    do {                             \
        int result = (call);         \
        if (result == -ENOMEM)       \
            result = (call);         \
        assert_int_equal(result, 0); \
    } while (0)

/* Whatever fails, no exchange gets a wrong reply. */
static bool pipeline_succeeds(struct rig *rig, ordio_device client)
{
    ordio_op ops[] = {write_text(client, "!news\n"), question(rig, client, 'a'),
                      question(rig, client, 'b'), question(rig, client, 'c'),
                      question(rig, client, 'd')};
    assert_int_equal(ordio_submit(rig->stream, ops, COUNT_OF(ops)), 0);
    bool has_succeeded = true;
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        int result = reap_one(rig->stream).result;
        if (result >= 0 && ops[i].kind == ORDIO_EXCHANGE)
            assert_string_equal(ops[i].reply, ops[i].data);
        has_succeeded &= result >= 0;
    }
    return has_succeeded;
}

static void expect_news_unless_counted(struct rig *rig, ordio_device client)
{
    if (rig_inspect(rig, client).frames_dropped > 0)
        return;
    ordio_op op = receive(rig, client);
    if (run_one(rig->stream, op).result < 0) /* where a connection broke off */
        run_one(rig->stream, op);
    assert_string_equal(op.buffer, "!news\n");
}

static void serve_and_ask(struct rig *rig, bool is_keyed)
{
    ordio_engine *engine = rig->engine;
    const char *name = abstract_name(rig);
    struct host *host = host_prepare(rig, (ordio_protocol){0});
    const ordio_device_options plain = ORDIO_OPTIONS(ordio_device_options, .retry_min_ns = MS);
    INSIST(ordio_server_create(engine, NULL, &host->server, NULL));
    INSIST(ordio_device_add_listener(engine, name, NULL, &plain, &host->listener, NULL));
    INSIST(ordio_server_listen(host->server, host->listener, &host->protocol, NULL));

    const ordio_device_options options =
        talking((ordio_device_options){.context = greeter_new(rig),
                                       .login = greet,
                                       .put_key = is_keyed ? put_key : NULL,
                                       .in_flight_max = 4});
    ordio_device client;
    INSIST(ordio_device_add_unix(engine, name, NULL, &options, &client, NULL));
    assert_true(pipeline_succeeds(rig, client) || pipeline_succeeds(rig, client));
    expect_news_unless_counted(rig, client);

    int fd;
    socket_pair(rig, &fd);
    INSIST(ordio_server_adopt(host->server, fd, &host->protocol, NULL));
    assert_int_equal(ordio_engine_stop(engine, PATIENCE, NULL), 0);
    assert_int_equal(host_inspect(host).connections, 0);
}

/* Each restart checks that all memory has come back, and the teardown counts the fds. */
RIG_TEST(any_allocation_may_fail_and_the_conversation_recovers)
{
    for (int is_keyed = 0; is_keyed < 2; is_keyed++) {
        for (uint64_t n = 1, calls = 1; n <= calls + 1; n++) {
            rig_restart(rig, (ordio_engine_options){.workers = 2});
            uint64_t before = rig->allocations.calls;
            rig->allocations.failing_call = before + n;
            serve_and_ask(rig, is_keyed);
            rig->allocations.failing_call = 0;
            calls = MAX(calls, rig->allocations.calls - before);
            assert_true(calls > 15);
        }
    }
}

RIG_TEST(without_fds_clients_wait_and_those_that_are_in_are_served)
{
    struct host *host = host_new(rig, 0, (ordio_protocol){0});
    struct visit *seated = visit_by_pair(host);
    /* The kernel takes the limit as it is when an accept is submitted. */
    inject(rig, "stall,op=accept");
    host_listen(host);
    const int waiting[] = {knock(host), knock(host), knock(host)};

    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    int first_free = open("/", O_PATH | O_CLOEXEC);
    close(first_free);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)first_free, usual.rlim_max});
    inject(rig, "");
    EVENTUALLY(rig_logged(rig, "leaves connections waiting"));
    expect_echo(seated->peer);
    uint64_t turns = inspect_engine(rig).activity.turns, began_ns = ordio_now_ns();
    let_pass(rig, 5 * SOON);
    turns = inspect_engine(rig).activity.turns - turns;
    uint32_t arrivals = host->arrivals;

    send_text(seated->peer, "quit\n");
    struct visit *first = next_visit(host, waiting[0]);
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_int_equal(arrivals, 1);
    assert_in_range(turns, 1, 50 + (ordio_now_ns() - began_ns) / (5 * MS));
    expect_echo(first->peer);
    expect_echo(waiting[1]);
    expect_echo(waiting[2]);
    assert_int_equal(host_inspect(host).dropped, 0);
}

RIG_TEST(a_server_that_runs_out_of_fds_in_a_crowd_serves_all_in_turn)
{
    enum {
        CROWD = 12
    };
    struct host *host = host_new(rig, 0, (ordio_protocol){0});
    const char *name = abstract_name(rig);
    assert_int_equal(
        ordio_device_add_listener(rig->engine, name, NULL, NULL, &host->listener, NULL), 0);
    assert_int_equal(ordio_device_wait(rig->engine, host->listener, PATIENCE, NULL), 0);
    for (int i = 0; i < CROWD; i++)
        send_text(unix_connected(rig, name), "quit\n");

    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    int first_free = open("/", O_PATH | O_CLOEXEC);
    close(first_free);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)first_free + 3, usual.rlim_max});
    int result = ordio_server_listen(host->server, host->listener, &host->protocol, NULL);
    bool are_all_served = latch_await(&host->closed, CROWD);
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_true(result == 0 && are_all_served);
    assert_int_equal(host_inspect(host).dropped, 0);
}

/* During a login, the end of input waits for the step that is under way. */
RIG_TEST(the_rest_of_a_frame_whose_start_found_no_memory_is_no_frame)
{
    struct gate *gate = gate_new(rig);
    struct greeter *greeter = greeter_new(rig);
    greeter->steps[0] = task_op(ORDIO_LONG_TASK, wait_at_gate, gate);
    greeter_add(rig, greeter, talking((ordio_device_options){.retry_min_ns = HOUR}));
    assert_true(latch_await(&gate->arrivals, 1));
    rig_settle(rig);

    /* Lines of padding. One lies across the end of the ring's first buffer, and its rest is no
     * padding. */
    const size_t prime = 61;
    char input[4200];
    memset(input, 'x', sizeof input);
    for (size_t at = 0; at + prime <= sizeof input; at += prime) {
        input[at] = '#';
        input[at + prime - 1] = '\n';
    }
    uint64_t failing_call = rig->allocations.calls + 1;
    rig->allocations.failing_call = failing_call;
    send_all(greeter->wire.far_end, input, sizeof input);
    EVENTUALLY(rig->allocations.calls >= failing_call);
    open_gate(gate);
    /* A plain read finds no buffer at all, which fails the login. */
    struct logged_event event = next_event(&greeter->wire.events);
    if (event.state == ORDIO_DEVICE_UP)
        expect_no_frame(rig, greeter->wire.device, -ENOMEM);
    else
        assert_int_equal(event.cause, -ENOMEM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(any_allocation_may_fail_and_the_conversation_recovers),
        RIGGED(without_fds_clients_wait_and_those_that_are_in_are_served),
        RIGGED(a_server_that_runs_out_of_fds_in_a_crowd_serves_all_in_turn),
        RIGGED(the_rest_of_a_frame_whose_start_found_no_memory_is_no_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
