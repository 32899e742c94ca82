/* `ordio stress` passes on a sound engine. */
#include "macros.h"
#include "program.h"
#include "testing.h"

#include <stdlib.h>
#include <string.h>

static struct program program;

static json_int_t count_faults(const json_t *result)
{
    json_int_t sum = 0;
    const char *name;
    json_t *count;
    json_object_foreach(json_object_get(result, "faults_injected"), name, count) sum +=
        json_integer_value(count);
    return sum;
}

static const char *const checks[] = {
    "frames_received",     "frames_dropped", "input_breaks", "replies_by_order",
    "replies_by_key",      "late_replies",   "full_windows", "logins",
    "logins_failed",       "ties_held",      "ties_refused", "links_run",
    "links_skipped",       "connections",    "full_servers", "tricklers_dropped",
    "non_readers_dropped", "clients_spared"};

TEST(seeded_storms_break_no_promise_and_exercise_every_check)
{
    json_int_t checked[COUNT_OF(checks)] = {0};
    for (int seed = 1; seed <= 3; seed++) {
        program_start(&program, "stress --seed %d --seconds 2.5 --json", seed);
        if (program_finish(&program) != 0)
            fail_msg("%s", program.err);
        json_t *lines = program_json(&program);
        const json_t *result = json_array_get(lines, 0);
        assert_int_equal(integer_at(result, "seed"), seed);
        assert_int_equal(integer_at(result, "violations"), 0);
        assert_true(integer_at(result, "operations") > 0);
        assert_true(integer_at(result, "repairs") > 0);
        assert_true(count_faults(result) > 0);
        assert_int_equal(json_object_size(json_object_get(result, "faults_injected")), 18);
        const json_t *scenes = json_object_get(result, "scenes");
        assert_true(integer_at(scenes, "burst") > 0);
        assert_true(integer_at(scenes, "messages") > 0);
        assert_true(integer_at(scenes, "splices") > 0);
        assert_true(integer_at(scenes, "conversations") > 0);
        assert_true(integer_at(scenes, "chains") > 0);
        assert_true(integer_at(scenes, "servers") > 0);
        assert_true(integer_at(scenes, "lulls") > 0);
        for (size_t i = 0; i < COUNT_OF(checks); i++)
            checked[i] += integer_at(json_object_get(result, "checked"), checks[i]);
        bool hang_was_left_out = json_array_size(json_object_get(result, "left_out")) > 0;
        assert_int_equal(integer_at(scenes, "hang") == 0, hang_was_left_out);
        json_decref(lines);
    }
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        if (checked[i] == 0)
            fail_msg("there were no %s", checks[i]);
    }
}

TEST(the_users_rules_replace_the_mix)
{
    program_start(&program, "stress --seconds 0.9 --devices 8 --json --fault short=5,device=pty-*");
    assert_int_equal(program_finish(&program), 0);
    json_t *lines = program_json(&program);
    const json_t *result = json_array_get(lines, 0);
    json_int_t shorts = integer_at(json_object_get(result, "faults_injected"), "short");
    assert_true(shorts > 0);
    assert_int_equal(count_faults(result), shorts);
    json_decref(lines);
}

TEST(a_check_that_the_host_refuses_is_reported_as_left_out)
{
    program.wrapper = getenv("WITHOUT_USERFAULTFD");
    program_start(&program, "stress --seconds 0.1 --devices 4");
    assert_int_equal(program_finish(&program), 0);
    assert_contains(program.out, "hung writes was left out: this host refuses userfaultfd (Oper");

    program_start(&program, "stress --seconds 0.1 --devices 4 --json");
    assert_int_equal(program_finish(&program), 0);
    assert_contains(program.out, "\"left_out\": [\"hang\"]");
}

TEST(files_are_made_in_tmpdir_which_an_error_names)
{
    program.wrapper = "env TMPDIR=/dev/null/folder";
    program_start(&program, "stress --seconds 0.1");
    assert_int_equal(program_finish(&program), 1);
    assert_contains(program.err, "'/dev/null/folder': Not a directory; set TMPDIR");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIMITED(seeded_storms_break_no_promise_and_exercise_every_check),
        LIMITED(the_users_rules_replace_the_mix),
        LIMITED(a_check_that_the_host_refuses_is_reported_as_left_out),
        LIMITED(files_are_made_in_tmpdir_which_an_error_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
