/* Takes records from clients, acknowledges each once it is durable, and passes them on in order.
 *
 *     store_and_forward localhost:7000 records.journal upstream:7000
 *
 * A record is a line of text, and its acknowledgement is "OK\n". The upstream server speaks the
 * same protocol. It gets each record at least once, however long it or this program was away.
 *
 * Each record has a block of the journal to itself, which becomes a hole once the upstream server
 * has it. What a failed or torn write left out reads as zeros too. So a block that holds a whole
 * line is still to be forwarded, any other is skipped, and a restart has nothing to repair. */
#include <ordio/ordio.h>

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    BLOCK = 4096
};

struct client {
    bool is_busy;
    uint64_t end; /* of its latest record's block */
    char record[BLOCK];
};

/* The engine has one worker, which runs all the callbacks. */
static ordio_device journal, upstream;
static ordio_stream *forwarder;
static uint64_t forwarded, durable, end; /* offsets in the journal, in rising order */

static int64_t split_line(void *context, ordio_input *input)
{
    (void)context;
    for (size_t at = input->seen; at < input->length; at++) {
        if (input->bytes[at] == '\n')
            return (int64_t)at + 1;
        if (input->bytes[at] == '\0')
            return -1;
    }
    return 0;
}

/* Forwarding, which is under way whenever `forwarded` is short of `durable` */

static char block[BLOCK], answer[3];

static int64_t split_ok(void *context, ordio_input *input)
{
    (void)context;
    return input->length < 3 || memcmp(input->bytes, "OK\n", 3) == 0 ? 3 : -1;
}

static void read_block(void)
{
    ordio_op read = {ORDIO_READ, .device = journal, .buffer = block, .length = BLOCK,
                     .offset = forwarded};
    if (forwarded < durable)
        ordio_submit(forwarder, &read, 1);
}

static void forward_up_to(uint64_t offset)
{
    bool was_idle = forwarded == durable;
    durable = MAX(durable, offset);
    if (was_idle)
        read_block();
}

static void erase_block(void)
{
    ordio_op erase = {ORDIO_TRIM, .device = journal, .offset = forwarded, .length = BLOCK};
    ordio_submit(forwarder, &erase, 1);
}

/* The erase is not chained to this, or every later sync would wait for the upstream server. */
static void send_block(size_t length)
{
    const char *last = memchr(block, '\n', strnlen(block, length));
    if (!last) {
        erase_block();
        return;
    }
    ordio_op send = {ORDIO_EXCHANGE,
                     ORDIO_IDEMPOTENT,
                     upstream,
                     .data = block,
                     .length = (uint64_t)(last + 1 - block),
                     .reply = answer,
                     .reply_capacity = sizeof answer};
    ordio_submit(forwarder, &send, 1);
}

static void on_forwarding(void *context, ordio_stream *stream, const ordio_completion *done)
{
    (void)context, (void)stream;
    if (done->result < 0)
        errx(1, "cannot forward: %s: %s", ordio_kind_name(done->kind), strerror(-done->result));
    if (done->kind == ORDIO_READ) {
        send_block(done->transferred);
    } else if (done->kind == ORDIO_EXCHANGE) {
        erase_block();
    } else {
        forwarded += BLOCK;
        read_block();
    }
}

/* Storing */

enum {
    STORE,
    SYNC,
    ACKNOWLEDGE
};

static bool on_record(ordio_connection *connection, const uint8_t *record, size_t length)
{
    struct client *client = connection->state;
    if (client->is_busy)
        return false;
    client->is_busy = true;
    memcpy(client->record, record, length);
    ordio_op chain[] = {
        {ORDIO_WRITE, 0, journal, .tag = STORE, .data = client->record, .length = length,
         .offset = end},
        {ORDIO_SYNC, ORDIO_CHAINED, journal, .tag = SYNC},
        {ORDIO_WRITE, ORDIO_CHAINED, connection->device, .tag = ACKNOWLEDGE, .data = "OK\n",
         .length = 3},
    };
    client->end = end += BLOCK;
    ordio_submit(ordio_connection_stream(connection), chain, 3);
    return true;
}

static void on_storing(ordio_connection *connection, const ordio_completion *done)
{
    struct client *client = connection->state;
    if (done->result >= 0) {
        if (done->tag == SYNC) /* which has waited for all earlier writes, other clients' too */
            forward_up_to(client->end);
        client->is_busy = done->tag != ACKNOWLEDGE;
    } else if (done->tag == ACKNOWLEDGE || done->result == -ECANCELED ||
               (done->tag == STORE && done->result == -ENOSPC)) {
        ordio_connection_close(connection, strerror(-done->result));
    } else { /* what the disk holds is now unknown, and only a restart finds out */
        errx(1, "cannot %s the journal: %s", ordio_kind_name(done->kind), strerror(-done->result));
    }
}

/* Starting */

static int open_journal(char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        err(1, "cannot open %s", path);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        err(1, "cannot have %s to itself", path);
    int folder = open(dirname(path), O_RDONLY | O_CLOEXEC);
    if (folder < 0 || fsync(folder) < 0) /* or a new journal could vanish with all that is in it */
        err(1, "cannot sync the journal's folder");
    close(folder);

    durable = end = ((uint64_t)lseek(fd, 0, SEEK_END) + BLOCK - 1) / BLOCK * BLOCK;
    off_t first = lseek(fd, 0, SEEK_DATA);
    if (first < 0 && errno != ENXIO)
        err(1, "cannot search the journal");
    forwarded = first < 0 ? end : (uint64_t)first / BLOCK * BLOCK;
    return fd;
}

static void print_log(void *context, ordio_log_level level, const char *message)
{
    (void)context, (void)level;
    fprintf(stderr, "%s\n", message); /* in one call, since any thread may log */
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "give a HOST:PORT to listen on, a journal file, and the upstream HOST:PORT");
    ordio_engine_options options =
        ORDIO_OPTIONS(ordio_engine_options, .workers = 1, .log = print_log);
    ordio_device_options named = ORDIO_OPTIONS(ordio_device_options, .name = "journal");
    ordio_device_options patient =
        ORDIO_OPTIONS(ordio_device_options, .split = split_ok, .hold_ns = ORDIO_FOREVER,
                      .repeats_max = UINT32_MAX);
    ordio_stream_options push = ORDIO_OPTIONS(ordio_stream_options, .on_completion = on_forwarding);
    ordio_protocol records =
        ORDIO_OPTIONS(ordio_protocol, .state_size = sizeof(struct client), .split = split_line,
                      .frame_max = BLOCK, .on_frame = on_record, .on_completion = on_storing);
    ordio_engine *engine;
    ordio_device listener;
    ordio_server *server;
    ordio_error error;
    if (ordio_engine_create(&options, &engine, &error) ||
        ordio_device_add_fd(engine, open_journal(argv[2]), &named, &journal, &error) ||
        ordio_device_add_tcp(engine, argv[3], NULL, &patient, &upstream, &error) ||
        ordio_stream_create(engine, &push, &forwarder, &error) ||
        ordio_device_add_listener(engine, argv[1], NULL, NULL, &listener, &error) ||
        ordio_device_wait(engine, listener, ORDIO_FOREVER, &error))
        errx(1, "%s", error.message);
    read_block();
    if (ordio_server_create(engine, NULL, &server, &error) ||
        ordio_server_listen(server, listener, &records, &error))
        errx(1, "%s", error.message);
    fputs("ready\n", stderr);
    pause(); /* any way of ending is safe */
}
