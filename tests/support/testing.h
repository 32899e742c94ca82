/* cmocka, with a time limit on every test. Its assertions jump, so use them only on the thread
 * that runs the test. */
#ifndef ORDIO_TESTS_TESTING_H
#define ORDIO_TESTS_TESTING_H

#include <ordio/common.h>

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>

#define CMOCKA_DISABLE_DEPRECATION_WARNINGS /* the replacements are not in cmocka 1 */
#include <cmocka.h>

#define MS ORDIO_MILLISECOND

/* How long to wait for something that must happen. Only a failing test waits this long. */
#define PATIENCE (20 * ORDIO_SECOND)

/* Defines a test that needs no fixture. */
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Lists one in the array given to cmocka_run_group_tests. */
#define LIMITED(name) cmocka_unit_test_setup(name, start_time_limit)

/* A cmocka set-up function: SIGALRM ends the process if the test runs for a minute. */
int start_time_limit(void **state);

#endif
