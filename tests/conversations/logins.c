/* A login runs first on each connection, and its failure is a failed open. */
#include "greeter.h"

#include <sys/mman.h>
#include <unistd.h>

static int give_seven(void *argument)
{
    (void)argument;
    return 7;
}

static int reset_at_once(void *context, int fd, ordio_error *error)
{
    (void)context, (void)fd, (void)error;
    return 0;
}

static ordio_device_options without_split(ordio_device_options options)
{
    options = talking(options);
    options.split = NULL;
    options.framer = frame_line;
    return options;
}

static ordio_device_options one_try(void)
{
    return talking((ordio_device_options){.retry_min_ns = HOUR});
}

static void expect_failed_open(struct rig *rig, struct greeter *greeter, int cause,
                               const char *words)
{
    struct logged_event event = next_event(&greeter->wire.events);
    assert_int_equal(event.state, ORDIO_DEVICE_HOLDING);
    assert_int_equal(event.cause, cause);
    if (!strstr(event.detail, "login") || !strstr(event.detail, words))
        fail_msg("no login or \"%s\" in: %s", words, event.detail);
    ordio_device_snapshot seen = rig_inspect(rig, greeter->wire.device);
    assert_int_equal(seen.errors.open_failures, 1);
    assert_int_equal(seen.errors.outages, 0);
}

RIG_TEST(each_step_is_told_the_last_result_and_the_device_is_up_after_all)
{
    struct wire *other = wire_in_group(rig, 2);
    struct greeter *greeter = greeter_new(rig);
    const ordio_op steps[] = {receive(rig, 0),
                              write_text(0, "me\n"),
                              task_op(ORDIO_LONG_TASK, give_seven, NULL),
                              write_text(other->device, "aside"),
                              timer_in(MS),
                              question(rig, 0, 'L')};
    memcpy(greeter->steps, steps, sizeof steps);
    greeter_add(rig, greeter, talking((ordio_device_options){.group = 1}));
    await_login(greeter);
    send_text(greeter->wire.far_end, "who?\n");
    expect_text(greeter->wire.far_end, "me\n");
    expect_text(other->far_end, "aside");
    struct request request = expect_request(&greeter->wire, 'L');
    assert_int_equal(rig_inspect(rig, greeter->wire.device).state, ORDIO_DEVICE_OPENING);
    assert_int_equal(ordio_device_wait(rig->engine, greeter->wire.device, 0, NULL), -ETIMEDOUT);

    answer(&greeter->wire, request);
    assert_int_equal(next_event(&greeter->wire.events).state, ORDIO_DEVICE_UP);
    const int results[] = {0, 5, 3, 7, 5, 0, REQUEST_SIZE};
    assert_memory_equal(greeter->results, results, sizeof results);
    assert_string_equal(steps[0].buffer, "who?\n");
    EVENTUALLY(inspect_engine(rig).streams == 1);
}

RIG_TEST(a_login_may_have_no_steps)
{
    struct greeter *greeter = greeter_new(rig);
    greeter->steps[0].kind = 0;
    greeter_add(rig, greeter, one_try());
    await_state(&greeter->wire.events, ORDIO_DEVICE_UP);
    assert_int_equal(converse(rig, &greeter->wire).connection, 1);
}

RIG_TEST(what_is_queued_waits_for_the_login_of_each_connection)
{
    const ordio_device_options sorts[] = {
        talking((ordio_device_options){.in_flight_max = 4}),
        talking((ordio_device_options){.in_flight_max = 4, .put_key = put_key}),
        without_split((ordio_device_options){0}),
    };
    for (size_t i = 0; i < COUNT_OF(sorts); i++) {
        struct greeter *greeter = greeter_new(rig);
        struct wire *wire = &greeter->wire;
        greeter_add(rig, greeter, sorts[i]);
        for (uint32_t connection = 1; connection <= 3; connection++) {
            uint64_t early = submit_one(rig->stream, write_text(wire->device, "early"));
            struct request login = expect_login(greeter);
            ordio_op late = start(rig->stream, question(rig, wire->device, 'a'));
            expect_nothing_sent(rig, wire->far_end);

            answer(wire, login);
            expect_text(wire->far_end, "early");
            answer(wire, expect_request(wire, 'a'));
            assert_int_equal(expect_completion(rig->stream, early, 5).connection, connection);
            expect_answer(rig->stream, late);
            assert_int_equal(rig_inspect(rig, wire->device).repairs, connection - 1);
            wire_hang_up(wire);
            await_state(&wire->events, ORDIO_DEVICE_DRAINING);
        }
    }
}

RIG_TEST(repeats_follow_the_login_in_their_order)
{
    struct greeter *greeter = greeter_start(rig, (ordio_device_options){.in_flight_max = 2});
    struct wire *wire = &greeter->wire;
    welcome(greeter);
    ordio_op ops[3];
    for (int i = 0; i < 3; i++)
        ops[i] = start(rig->stream,
                       flagged(ORDIO_IDEMPOTENT, question(rig, wire->device, (char)('a' + i))));
    expect_request(wire, 'a');
    expect_request(wire, 'b');
    /* Logins that fail use up none of their repeats. */
    for (int i = 0; i < 5; i++) {
        wire_hang_up(wire);
        expect_login(greeter);
        expect_nothing_sent(rig, wire->far_end);
    }
    wire_hang_up(wire);
    assert_int_equal(welcome(greeter), 7);
    for (int i = 0; i < 3; i++) {
        answer(wire, expect_request(wire, (char)('a' + i)));
        assert_int_equal(expect_answer(rig->stream, ops[i]).connection, 7);
    }
}

RIG_TEST(one_that_is_tied_to_the_new_connection_does_not_overtake_its_login)
{
    struct greeter *greeter = greeter_start(rig, (ordio_device_options){0});
    struct request login = expect_login(greeter);
    ordio_op op = write_text(greeter->wire.device, "tied");
    op.connection = 1;
    uint64_t id = submit_one(rig->stream, op);
    expect_nothing_sent(rig, greeter->wire.far_end);
    answer(&greeter->wire, login);
    expect_completion(rig->stream, id, 4);
}

RIG_TEST(a_queued_read_does_not_take_the_logins_input)
{
    struct greeter *greeter = greeter_new(rig);
    greeter->steps[0] = flagged(ORDIO_EXACT, read_into(0, rig_keep(rig, 4, NULL), 3));
    greeter->wire.open_result = -ENXIO;
    greeter_add(rig, greeter, without_split((ordio_device_options){0}));
    ordio_op read = start(rig->stream, read_any(rig, greeter->wire.device));
    rig_settle(rig);
    greeter->wire.open_result = 0;
    await_login(greeter);
    send_text(greeter->wire.far_end, "hi!news");
    expect_received(rig->stream, read, "news");
    assert_string_equal(greeter->steps[0].buffer, "hi!");
}

static struct greeter *greeted_by_peer(struct rig *rig)
{
    struct greeter *greeter = greeter_new(rig);
    greeter->steps[0] = receive(rig, 0);
    greeter_add(rig, greeter, talking((ordio_device_options){0}));
    await_login(greeter);
    send_text(greeter->wire.far_end, "first\n");
    await_state(&greeter->wire.events, ORDIO_DEVICE_UP);
    return greeter;
}

RIG_TEST(a_waiting_receive_does_not_take_the_peers_greeting)
{
    struct greeter *greeter = greeted_by_peer(rig);
    ordio_op waiting = start(rig->stream, receive(rig, greeter->wire.device));
    rig_settle(rig);
    wire_hang_up(&greeter->wire);
    await_login(greeter);
    send_text(greeter->wire.far_end, "again\nnews\n");
    assert_int_equal(expect_received(rig->stream, waiting, "news\n").connection, 2);
    await_state(&greeter->wire.events, ORDIO_DEVICE_UP);
    assert_string_equal(greeter->steps[0].buffer, "again\n");
}

RIG_TEST(a_login_leaves_the_last_connections_frames_to_their_receives)
{
    struct greeter *greeter = greeted_by_peer(rig);
    feed(rig, greeter->wire.far_end, "old\nolder\n");
    wire_hang_up(&greeter->wire);
    await_login(greeter);
    assert_int_equal(expect_frame(rig, greeter->wire.device, "old\n").connection, 1);
    send_text(greeter->wire.far_end, "again\n");
    await_state(&greeter->wire.events, ORDIO_DEVICE_UP);
    assert_string_equal(greeter->steps[0].buffer, "again\n");
    assert_int_equal(expect_frame(rig, greeter->wire.device, "older\n").connection, 1);
}

RIG_TEST(unsolicited_frames_during_a_login_are_kept)
{
    struct greeter *greeter = greeter_start(rig, (ordio_device_options){0});
    struct request login = expect_login(greeter);
    feed(rig, greeter->wire.far_end, "!alarm\n");
    answer(&greeter->wire, login);
    await_state(&greeter->wire.events, ORDIO_DEVICE_UP);
    expect_frame(rig, greeter->wire.device, "!alarm\n");
}

RIG_TEST(those_of_a_login_that_fails_are_dropped_and_counted)
{
    struct greeter *greeter = greeter_start(rig, (ordio_device_options){0});
    ordio_op op = start(rig->stream, receive(rig, greeter->wire.device));
    expect_login(greeter);
    feed(rig, greeter->wire.far_end, "!forged\n");
    wire_hang_up(&greeter->wire);
    welcome(greeter);
    send_text(greeter->wire.far_end, "!real\n");
    assert_int_equal(expect_received(rig->stream, op, "!real\n").dropped, 1);
}

RIG_TEST(a_login_that_says_no_fails_the_open_in_its_own_words)
{
    struct greeter *greeter = greeter_new(rig);
    greeter->verdict = -EPROTO;
    greeter_add(rig, greeter, one_try());
    uint64_t id = submit_one(rig->stream, write_text(greeter->wire.device, "queued"));
    answer(&greeter->wire, expect_login(greeter));
    expect_failed_open(rig, greeter, -EPROTO, "wrong password");
    expect_end(greeter->wire.far_end);
    assert_int_equal(ordio_device_wait(rig->engine, greeter->wire.device, MS, NULL), -ETIMEDOUT);
    assert_int_equal(turns_at_rest(rig), 0);

    greeter->verdict = 0;
    assert_int_equal(ordio_device_repair(rig->engine, greeter->wire.device, ORDIO_REPAIR_RESET), 0);
    assert_int_equal(welcome(greeter), 2);
    expect_completion(rig->stream, id, 6);
}

RIG_TEST(a_refusal_is_seen_though_the_hang_up_comes_with_it)
{
    struct greeter *greeter = greeter_new(rig);
    greeter->verdict = -EPROTO;
    ordio_device_options options = one_try();
    options.group = 1;
    greeter_add(rig, greeter, options);
    struct request login = expect_login(greeter);

    struct gate *gate = hold_worker(rig, 1);
    answer(&greeter->wire, login);
    wire_hang_up(&greeter->wire);
    open_gate(gate);
    expect_failed_open(rig, greeter, -EPROTO, "wrong password");
}

RIG_TEST(a_wait_ends_at_once_when_access_is_denied)
{
    struct greeter *greeter = greeter_new(rig);
    greeter->steps[0] = timer_in(SOON);
    greeter->verdict = -EACCES;
    greeter_add(rig, greeter, one_try());
    ordio_error error;
    uint64_t began_ns = ordio_now_ns();
    assert_int_equal(ordio_device_wait(rig->engine, greeter->wire.device, PATIENCE, &error),
                     -EACCES);
    assert_true(ordio_now_ns() - began_ns < PATIENCE);
    assert_non_null(strstr(error.message, "wrong password"));
}

RIG_TEST(also_when_it_is_denied_only_on_a_later_try)
{
    struct greeter *greeter = greeter_new(rig);
    greeter->steps[0] = timer_in(SOON);
    greeter->verdict = -EACCES;
    greeter->wire.open_result = -ECONNREFUSED;
    greeter_add(rig, greeter, talking((ordio_device_options){0}));
    await_state(&greeter->wire.events, ORDIO_DEVICE_HOLDING);
    greeter->wire.open_result = 0;
    uint64_t began_ns = ordio_now_ns();
    assert_int_equal(ordio_device_wait(rig->engine, greeter->wire.device, PATIENCE, NULL), -EACCES);
    assert_true(ordio_now_ns() - began_ns < PATIENCE);
}

RIG_TEST(a_step_that_fails_or_is_refused_fails_the_open)
{
    const struct {
        ordio_op step;
        int cause;
        const char *words;
    } cases[] = {
        {impatient(question(rig, 0, 'L')), -ETIMEDOUT, "exchange"},
        {{.kind = ORDIO_SYNC}, -EOPNOTSUPP, "sync"},
        {{.kind = ORDIO_OPEN}, -EINVAL, "refused"},
        {flagged(ORDIO_CHAINED, NOP), -EINVAL, "refused"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct greeter *greeter = greeter_new(rig);
        greeter->steps[0] = cases[i].step;
        greeter_add(rig, greeter, one_try());
        expect_failed_open(rig, greeter, cases[i].cause, cases[i].words);
    }
}

RIG_TEST(a_hang_up_fails_the_open_and_even_an_idempotent_step_starts_over)
{
    struct greeter *greeter = greeter_new(rig);
    greeter->steps[1] = flagged(ORDIO_IDEMPOTENT, question(rig, 0, 'M'));
    greeter_add(rig, greeter, talking((ordio_device_options){0}));
    answer(&greeter->wire, expect_login(greeter));
    expect_request(&greeter->wire, 'M');
    wire_hang_up(&greeter->wire);
    expect_failed_open(rig, greeter, -ECONNRESET, "");
    expect_login(greeter);
    expect_nothing_sent(rig, greeter->wire.far_end);
}

RIG_TEST(the_open_timeout_ends_a_login_whatever_it_waits_for)
{
    const ordio_op steps[] = {question(rig, 0, 'L'), receive(rig, 0), write_flood(rig, 0),
                              timer_in(HOUR), read_any(rig, wire_in_group(rig, 2)->device)};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct greeter *greeter = greeter_new(rig);
        greeter->steps[0] = steps[i];
        ordio_device_options options = one_try();
        options.open_timeout_ns = 5 * SOON;
        greeter_add(rig, greeter, options);
        expect_failed_open(rig, greeter, -ETIMEDOUT, "time limit");
        EVENTUALLY(inspect_engine(rig).activity.outstanding == 0);
    }
}

RIG_TEST(logins_that_keep_failing_back_off_and_run_out_the_hold_time)
{
    struct greeter *greeter = greeter_new(rig);
    greeter->steps[0] = NOP;
    greeter->verdict = -EPROTO;
    uint64_t began_ns = ordio_now_ns();
    greeter_add(rig, greeter,
                talking((ordio_device_options){.retry_max_ns = HOUR, .hold_ns = SOON}));
    expect_unstarted(rig->stream, submit_one(rig->stream, write_text(greeter->wire.device, "x")),
                     -EHOSTDOWN);
    assert_true(latch_await(&greeter->logins, 7));
    assert_true(ordio_now_ns() - began_ns >= (1 + 2 + 4 + 8 + 16 + 32) * MS / 2);
    assert_int_equal(next_event(&greeter->wire.events).state, ORDIO_DEVICE_HOLDING);
    assert_int_equal(next_event(&greeter->wire.events).state, ORDIO_DEVICE_FAILING);
    assert_int_equal(latch_count(&greeter->wire.events.count), 2);
}

RIG_TEST(a_failing_device_refuses_others_but_not_its_login)
{
    struct greeter *greeter = greeter_new(rig);
    greeter->wire.open_result = -ENXIO;
    greeter_add(rig, greeter, talking((ordio_device_options){.hold_ns = ORDIO_AT_ONCE}));
    await_state(&greeter->wire.events, ORDIO_DEVICE_FAILING);
    greeter->wire.open_result = 0;
    struct request login = expect_login(greeter);
    expect_unstarted(rig->stream, submit_one(rig->stream, write_text(greeter->wire.device, "x")),
                     -EHOSTDOWN);
    answer(&greeter->wire, login);
    await_state(&greeter->wire.events, ORDIO_DEVICE_UP);
    converse(rig, &greeter->wire);
}

RIG_TEST(a_device_may_give_up_in_the_middle_of_a_login)
{
    struct greeter *greeter = greeter_start(rig, (ordio_device_options){.give_up_ns = 5 * SOON});
    welcome(greeter);
    wire_hang_up(&greeter->wire);
    await_state(&greeter->wire.events, ORDIO_DEVICE_GONE);
    assert_int_equal(inspect_engine(rig).activity.outstanding, 0);
}

RIG_TEST(a_reset_is_followed_by_a_login_and_by_a_reopen_if_that_fails)
{
    struct greeter *greeter = greeter_start(rig, (ordio_device_options){.reset = reset_at_once});
    struct wire *wire = &greeter->wire;
    welcome(greeter);
    assert_int_equal(ordio_device_repair(rig->engine, wire->device, ORDIO_REPAIR_RESET), 0);
    assert_int_equal(welcome(greeter), 2);
    assert_int_equal(latch_count(&wire->opens), 1);

    assert_int_equal(ordio_device_repair(rig->engine, wire->device, ORDIO_REPAIR_RESET), 0);
    expect_login(greeter);
    send_text(wire->far_end, "?\n");
    assert_int_equal(welcome(greeter), 4);
    assert_int_equal(latch_count(&wire->opens), 2);
}

RIG_TEST(a_reopen_that_is_asked_for_during_the_login_after_a_reset_is_made)
{
    struct greeter *greeter = greeter_start(rig, (ordio_device_options){.reset = reset_at_once});
    struct wire *wire = &greeter->wire;
    welcome(greeter);
    assert_int_equal(ordio_device_repair(rig->engine, wire->device, ORDIO_REPAIR_RESET), 0);
    expect_login(greeter);
    assert_int_equal(ordio_device_repair(rig->engine, wire->device, ORDIO_REPAIR_REOPEN), 0);
    assert_int_equal(welcome(greeter), 3);
    assert_int_equal(latch_count(&wire->opens), 2);
}

RIG_TEST(a_repair_joins_the_login_on_a_fresh_connection)
{
    struct greeter *greeter = greeter_start(rig, (ordio_device_options){0});
    struct request login = expect_login(greeter);
    assert_int_equal(ordio_device_repair(rig->engine, greeter->wire.device, ORDIO_REPAIR_REOPEN),
                     0);
    rig_settle(rig);
    answer(&greeter->wire, login);
    assert_int_equal(await_state(&greeter->wire.events, ORDIO_DEVICE_UP).connection, 1);
}

RIG_TEST(storage_logs_in_too_and_an_adopted_fd_that_fails_to_is_gone)
{
    for (int has_header = 0; has_header < 2; has_header++) {
        int fd = memfd_create("login", MFD_CLOEXEC);
        assert_int_equal(write(fd, "head", has_header ? 4 : 0), has_header ? 4 : 0);
        struct greeter *greeter = greeter_new(rig);
        greeter->steps[0] = flagged(ORDIO_EXACT, read_into(0, rig_keep(rig, 5, NULL), 4));
        const ordio_device_options options =
            ORDIO_OPTIONS(ordio_device_options, .context = greeter, .login = greet);
        ordio_device file;
        assert_int_equal(ordio_device_add_fd(rig->engine, fd, &options, &file, NULL), 0);
        assert_int_equal(run_one(rig->stream, write_text(file, "over")).result,
                         has_header ? 4 : -ENODEV);
        assert_string_equal(greeter->steps[0].buffer, has_header ? "head" : "");
    }
}

RIG_TEST(any_number_log_in_at_once_without_a_thread)
{
    rig_restart(rig, (ordio_engine_options){.threads = 2});
    struct greeter *greeters[200];
    struct request logins[COUNT_OF(greeters)];
    for (size_t i = 0; i < COUNT_OF(greeters); i++)
        greeters[i] = greeter_start(rig, (ordio_device_options){0});
    for (size_t i = 0; i < COUNT_OF(greeters); i++)
        logins[i] = expect_login(greeters[i]);
    EVENTUALLY(inspect_engine(rig).long_running == 0);
    for (size_t i = COUNT_OF(greeters); i-- > 0;) {
        answer(&greeters[i]->wire, logins[i]);
        assert_int_equal(next_event(&greeters[i]->wire.events).state, ORDIO_DEVICE_UP);
    }
}

RIG_TEST(a_step_that_runs_to_its_end_does_not_outlast_its_connection)
{
    struct greeter *greeter = greeter_new(rig);
    greeter->steps[0].flags = ORDIO_RUN_TO_END;
    greeter->steps[0].reply_timeout_ns = HOUR;
    greeter_add(rig, greeter, talking((ordio_device_options){0}));
    expect_login(greeter);
    wire_hang_up(&greeter->wire);
    assert_int_equal(welcome(greeter), 2);
}

RIG_TEST(frames_that_fill_the_unread_space_fail_a_login)
{
    struct greeter *greeter = greeter_new(rig);
    ordio_device_options options = one_try();
    options.unread_max = 16;
    greeter_add(rig, greeter, options);
    expect_login(greeter);
    send_text(greeter->wire.far_end, "!one\n!two\n!three\n");
    expect_failed_open(rig, greeter, -ENOBUFS, "unread_max");
    EVENTUALLY(rig_inspect(rig, greeter->wire.device).frames_dropped > 0);
}

RIG_TEST(frames_of_earlier_connections_do_not_count_against_a_login)
{
    struct greeter *greeter = greeter_start(rig, (ordio_device_options){.unread_max = 16});
    welcome(greeter);
    feed(rig, greeter->wire.far_end, "!one\n");
    assert_int_equal(ordio_device_repair(rig->engine, greeter->wire.device, ORDIO_REPAIR_REOPEN),
                     0);
    assert_int_equal(welcome(greeter), 2);
    expect_frame(rig, greeter->wire.device, "!one\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(each_step_is_told_the_last_result_and_the_device_is_up_after_all),
        RIGGED(a_login_may_have_no_steps),
        RIGGED(what_is_queued_waits_for_the_login_of_each_connection),
        RIGGED(repeats_follow_the_login_in_their_order),
        RIGGED(one_that_is_tied_to_the_new_connection_does_not_overtake_its_login),
        RIGGED(a_queued_read_does_not_take_the_logins_input),
        RIGGED(a_waiting_receive_does_not_take_the_peers_greeting),
        RIGGED(a_login_leaves_the_last_connections_frames_to_their_receives),
        RIGGED(unsolicited_frames_during_a_login_are_kept),
        RIGGED(those_of_a_login_that_fails_are_dropped_and_counted),
        RIGGED(a_login_that_says_no_fails_the_open_in_its_own_words),
        RIGGED(a_refusal_is_seen_though_the_hang_up_comes_with_it),
        RIGGED(a_wait_ends_at_once_when_access_is_denied),
        RIGGED(also_when_it_is_denied_only_on_a_later_try),
        RIGGED(a_step_that_fails_or_is_refused_fails_the_open),
        RIGGED(a_hang_up_fails_the_open_and_even_an_idempotent_step_starts_over),
        RIGGED(the_open_timeout_ends_a_login_whatever_it_waits_for),
        RIGGED(logins_that_keep_failing_back_off_and_run_out_the_hold_time),
        RIGGED(a_failing_device_refuses_others_but_not_its_login),
        RIGGED(a_device_may_give_up_in_the_middle_of_a_login),
        RIGGED(a_reset_is_followed_by_a_login_and_by_a_reopen_if_that_fails),
        RIGGED(a_reopen_that_is_asked_for_during_the_login_after_a_reset_is_made),
        RIGGED(a_repair_joins_the_login_on_a_fresh_connection),
        RIGGED(storage_logs_in_too_and_an_adopted_fd_that_fails_to_is_gone),
        RIGGED(any_number_log_in_at_once_without_a_thread),
        RIGGED(a_step_that_runs_to_its_end_does_not_outlast_its_connection),
        RIGGED(frames_that_fill_the_unread_space_fail_a_login),
        RIGGED(frames_of_earlier_connections_do_not_count_against_a_login),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
