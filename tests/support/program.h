/* Runs the `ordio` named by ORDIO_PROGRAM as a user would: in a process group of its own, with
 * stderr on a terminal. `fleet` and `stress` get ORDIO_TEST_BACKEND as --backend. */
#ifndef ORDIO_TESTS_PROGRAM_H
#define ORDIO_TESTS_PROGRAM_H

#include <jansson.h>
#include <sys/resource.h>
#include <sys/types.h>

struct program {
    /* These are optional, and set before the start. */
    const char *command; /* another program than `ordio` */
    const char *wrapper; /* a command, with its arguments, that runs the program */
    struct rlimit fd_limit;

    pid_t pid;
    int terminal;
    int out_fd;
    int status; /* the exit status, or 128 plus the signal */
    char out[16384];
    char err[65536];
    size_t err_length;
};

/* The arguments are formatted, then split at spaces. */
__attribute__((format(printf, 2, 3))) void program_start(struct program *program,
                                                         const char *format, ...);

/* Waits until the progress line shows at least this many devices up and I/Os done. */
void program_await_progress(struct program *program, long devices, long ios);

/* Waits until stderr has had this text, and returns what follows it. */
const char *program_await_text(struct program *program, const char *text);

/* Later waits see only what stderr has after what has been read so far. */
void program_forget_text(struct program *program);

/* Waits until the program and all its children have ended, and returns the status. */
int program_finish(struct program *program);

/* As Ctrl-C, then program_finish. */
int program_interrupt(struct program *program);

/* Requires that stdout holds nothing but JSON lines, and returns them as an array. */
json_t *program_json(const struct program *program);

/* As program_interrupt; requires this exit status and one JSON line, and returns that. */
json_t *program_interrupt_for_json(struct program *program, int status);

/* Requires that the field is there, and is an integer. */
json_int_t integer_at(const json_t *object, const char *key);

void assert_contains(const char *text, const char *part);

#endif
