/* Carries messages from one MQTT 3.1.1 broker to another, in order and at least once.
 *
 *     mqtt_bridge plant:1883 office:1883 'sensors/#' bridge-7
 *
 * The arguments are the source, the sink, a topic filter and a client identifier. SOURCE_USER,
 * SOURCE_PASSWORD, SINK_USER and SINK_PASSWORD give any credentials, and KEEP_ALIVE_S
 * says how soon a silent broker is noticed. With SOURCE_CA or SINK_CA, a file of authorities, that
 * broker is reached over TLS.
 *
 * The bridge keeps nothing. It acknowledges a message only once the sink has, and until then the
 * source keeps it, also while the bridge is away. A packet over PACKET_MAX would block those behind
 * it, so have the source refuse them. */
#include <ordio/ordio.h>
#include <ordio/tls.h>

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    CONNECT = 1,
    CONNACK,
    PUBLISH,
    PUBACK,
    SUBSCRIBE = 8,
    SUBACK,
    PINGREQ = 12,
    PINGRESP
};

enum {
    WINDOW = 32, /* messages on their way */
    PACKET_MAX = 1 << 20,
    STRING_MAX = 1000,
    UNNUMBERED = 1 << 16, /* plus a reply's type: its key, if it has no packet identifier */
};

struct broker {
    const char *client, *user, *password;
    const char *filter; /* NULL for the sink */
    ordio_device device;
    uint8_t request[4 * STRING_MAX], reply[5], pong[2];
};

struct message {
    uint8_t packet[PACKET_MAX];
    uint8_t ack_from_sink[4], ack_to_source[4];
};

static uint16_t keep_alive_s = 30;

/* Packets */

static int type_of(const uint8_t *packet)
{
    return packet[0] >> 4;
}

static bool wants_ack(const uint8_t *publish)
{
    return publish[0] & 0x06;
}

static uint32_t get_16(const uint8_t *at)
{
    return (uint32_t)at[0] << 8 | at[1];
}

static void put_16(uint8_t *at, size_t value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

static size_t body_at(const uint8_t *packet)
{
    size_t at = 1;
    while (packet[at++] & 0x80)
        ;
    return at;
}

/* Where the packet identifier is: in a PUBLISH, after the topic. */
static size_t id_at(const uint8_t *packet)
{
    size_t at = body_at(packet);
    return type_of(packet) == PUBLISH ? at + 2 + get_16(packet + at) : at;
}

/* After the type come up to four bytes of length, seven bits in each. */
static int64_t split_packet(void *context, ordio_input *input)
{
    (void)context;
    const uint8_t *packet = input->bytes;
    size_t at = 1, rest = 0;
    for (bool more = true; more; more = packet[at++] & 0x80) {
        if (at == 5)
            return -1;
        if (at == input->length)
            return 0;
        rest |= (size_t)(packet[at] & 0x7f) << 7 * (at - 1);
    }
    size_t length = at + rest;
    if (length > input->length)
        return (int64_t)length;

    int type = type_of(packet);
    if (type != PINGRESP && rest < 2)
        return -1;
    if (type == PUBLISH && id_at(packet) + (wants_ack(packet) ? 2 : 0) > length)
        return -1;
    input->unsolicited = type == PUBLISH;
    input->key =
        type == PUBACK || type == SUBACK ? get_16(packet + at) : UNNUMBERED + (uint32_t)type;
    return (int64_t)length;
}

static uint32_t put_id(void *context, void *request, size_t length, uint32_t fresh)
{
    (void)context, (void)length;
    uint8_t *packet = request;
    if (type_of(packet) == CONNECT)
        return UNNUMBERED + CONNACK;
    if (type_of(packet) == PINGREQ)
        return UNNUMBERED + PINGRESP;
    put_16(packet + id_at(packet), fresh);
    return fresh;
}

/* Logging in */

static uint8_t *put_string(uint8_t *at, const char *text)
{
    if (!text)
        return at;
    if (strlen(text) > STRING_MAX)
        errx(2, "a name, password or filter is longer than %d bytes", STRING_MAX);
    put_16(at, strlen(text));
    return mempcpy(at + 2, text, strlen(text));
}

/* Puts a header before the body, which is in the request from its fourth byte to `end`. */
static ordio_op ask(struct broker *broker, uint8_t first, const uint8_t *end)
{
    size_t rest = (size_t)(end - broker->request - 3);
    uint8_t *packet = broker->request + (rest < 128);
    broker->request[2] = (uint8_t)(rest >> 7);
    packet[0] = first;
    packet[1] = (uint8_t)(rest < 128 ? rest : rest | 0x80);
    return (ordio_op){ORDIO_EXCHANGE, .data = packet, .length = (uint64_t)(end - packet),
                      .reply = broker->reply, .reply_capacity = sizeof broker->reply};
}

static ordio_op connect_to(struct broker *broker)
{
    uint8_t *at = put_string(broker->request + 3, "MQTT");
    *at++ = 4; /* version 3.1.1 */
    /* Only the source keeps a session for us. */
    *at++ = (broker->user ? 0x80 : 0) | (broker->password ? 0x40 : 0) | (broker->filter ? 0 : 0x02);
    put_16(at, keep_alive_s);
    at = put_string(at + 2, broker->client);
    at = put_string(at, broker->user);
    at = put_string(at, broker->password);
    return ask(broker, CONNECT << 4, at);
}

static ordio_op subscribe_to(struct broker *broker)
{
    uint8_t *at = put_string(broker->request + 3 + 2, broker->filter); /* after the identifier */
    *at++ = 1;                                                         /* QoS */
    return ask(broker, SUBSCRIBE << 4 | 0x02, at);
}

static int refused(ordio_login *login, const char *what)
{
    snprintf(login->error.message, sizeof login->error.message, "the broker refused %s", what);
    return -EACCES;
}

static int log_in(void *context, ordio_login *login)
{
    struct broker *broker = context;
    uint8_t code = login->step > 0 ? broker->reply[login->result - 1] : 0;
    switch (login->step) {
    case 0:
        login->op = connect_to(broker);
        return 0;
    case 1:
        if (code != 0)
            return refused(login, code >= 4 ? "the user name or password" : "the connection");
        if (broker->filter)
            login->op = subscribe_to(broker);
        return 0;
    default:
        return code == 0x80 ? refused(login, "the subscription") : 0;
    }
}

/* Keeping alive */

static void ping(void *context, ordio_stream *stream)
{
    static const uint8_t packet[] = {PINGREQ << 4, 0};
    struct broker *broker = context;
    ordio_op op = {ORDIO_EXCHANGE,
                   .device = broker->device,
                   .data = packet,
                   .length = sizeof packet,
                   .reply = broker->pong,
                   .reply_capacity = sizeof broker->pong,
                   .reply_timeout_ns = keep_alive_s * ORDIO_SECOND,
                   .start_ns = ordio_now_ns() + keep_alive_s * ORDIO_SECOND / 2};
    ordio_submit(stream, &op, 1);
}

static void on_pong(void *context, ordio_stream *stream, const ordio_completion *done)
{
    (void)done;
    ping(context, stream);
}

static const ordio_filter *tls_trusting(const char *ca_file)
{
    ordio_tls *tls;
    ordio_error error;
    if (ordio_tls_create(&ORDIO_OPTIONS(ordio_tls_options, .ca_file = ca_file), &tls, &error))
        errx(1, "%s", error.message);
    return ordio_tls_filter(tls);
}

static void add_broker(ordio_engine *engine, struct broker *broker, const char *address,
                       const char *ca_file)
{
    ordio_device_options conversation = ORDIO_OPTIONS(
        ordio_device_options, .context = broker, .login = log_in, .split = split_packet,
        .put_key = put_id, .in_flight_max = WINDOW + 1, .frame_max = PACKET_MAX,
        .unread_max = WINDOW * PACKET_MAX, .unanswered_max_ns = keep_alive_s * ORDIO_SECOND,
        .hold_ns = ORDIO_FOREVER, .repeats_max = UINT32_MAX);
    if (ca_file)
        conversation.filter = tls_trusting(ca_file);
    ordio_stream_options pings = ORDIO_OPTIONS(ordio_stream_options, .depth = 1, .context = broker,
                                               .on_completion = on_pong);
    ordio_stream *stream;
    ordio_error error;
    if (ordio_device_add_tcp(engine, address, NULL, &conversation, &broker->device, &error) ||
        ordio_stream_create(engine, &pings, &stream, &error))
        errx(1, "%s", error.message);
    ping(broker, stream);
}

/* Bridging */

static struct broker source, sink;

static void receive(ordio_stream *stream, struct message *message)
{
    ordio_op op = {ORDIO_RECEIVE, .device = source.device, .pointer = message,
                   .buffer = message->packet, .length = PACKET_MAX};
    ordio_submit(stream, &op, 1);
}

static void forward(ordio_stream *stream, struct message *message, const ordio_completion *received)
{
    uint8_t *packet = message->packet;
    packet[0] &= (uint8_t)~0x08; /* it is no duplicate to the sink */
    if (!wants_ack(packet)) {
        ordio_op pass_on = {ORDIO_WRITE, .device = sink.device, .pointer = message, .data = packet,
                            .length = received->transferred};
        ordio_submit(stream, &pass_on, 1);
        return;
    }
    const uint8_t *id = packet + id_at(packet);
    memcpy(message->ack_to_source, (uint8_t[]){PUBACK << 4, 2, id[0], id[1]}, 4);
    ordio_op chain[] = {
        {ORDIO_EXCHANGE, ORDIO_IDEMPOTENT, sink.device, .data = packet,
         .length = received->transferred, .reply = message->ack_from_sink, .reply_capacity = 4},
        /* On another connection, this identifier could be another message's. */
        {ORDIO_WRITE, ORDIO_CHAINED, source.device, .connection = received->connection,
         .pointer = message, .data = message->ack_to_source, .length = 4},
    };
    ordio_submit(stream, chain, 2);
}

static void on_completion(void *context, ordio_stream *stream, const ordio_completion *done)
{
    (void)context;
    struct message *message = done->pointer;
    if (done->kind == ORDIO_EXCHANGE) { /* its acknowledgement is still to complete */
        if (done->result < 0)
            errx(1, "cannot publish: %s", strerror(-done->result));
    } else if (done->kind == ORDIO_RECEIVE && done->result > 0 &&
               type_of(message->packet) == PUBLISH) {
        forward(stream, message, done);
    } else {
        receive(stream, message);
    }
}

static void print_log(void *context, ordio_log_level level, const char *message)
{
    (void)context, (void)level;
    fprintf(stderr, "%s\n", message); /* in one call, since any thread may log */
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2,
             "give the source's and the sink's HOST:PORT, a topic filter and a client identifier");
    const char *seconds = getenv("KEEP_ALIVE_S");
    if (seconds)
        keep_alive_s = (uint16_t)MIN(strtoul(seconds, NULL, 10), UINT16_MAX);
    if (keep_alive_s == 0)
        errx(2, "KEEP_ALIVE_S must be a number of seconds, from 1");
    source = (struct broker){argv[4], getenv("SOURCE_USER"), getenv("SOURCE_PASSWORD"),
                             .filter = argv[3]};
    sink = (struct broker){argv[4], getenv("SINK_USER"), getenv("SINK_PASSWORD"), .filter = NULL};

    ordio_engine_options options =
        ORDIO_OPTIONS(ordio_engine_options, .workers = 1, .log = print_log);
    ordio_stream_options push = ORDIO_OPTIONS(ordio_stream_options, .depth = 2 * WINDOW,
                                              .unordered = true, .on_completion = on_completion);
    ordio_engine *engine;
    ordio_stream *stream;
    ordio_error error;
    if (ordio_engine_create(&options, &engine, &error) ||
        ordio_stream_create(engine, &push, &stream, &error))
        errx(1, "%s", error.message);
    add_broker(engine, &source, argv[1], getenv("SOURCE_CA"));
    add_broker(engine, &sink, argv[2], getenv("SINK_CA"));

    static struct message messages[WINDOW];
    for (int i = 0; i < WINDOW; i++)
        receive(stream, &messages[i]);
    pause(); /* any way of ending is safe */
}
