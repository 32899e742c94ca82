#include "metrics.h"

#include "address.h"
#include "log.h"
#include "macros.h"
#include "service.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

enum {
    SCRAPERS_MAX = 16,
    SCRAPER_IDLE_S = 10
};

void metric_describe(FILE *page, const char *name, const char *help)
{
    bool is_counter = strcmp(strrchr(name, '_'), "_total") == 0;
    fprintf(page, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
            is_counter ? "counter" : "gauge");
}

static void write_label_value(FILE *page, const char *text)
{
    for (; *text; text++) {
        if (strchr("\\\"\n", *text))
            fputc('\\', page);
        fputc(*text == '\n' ? 'n' : *text, page);
    }
}

void metric_sample(FILE *page, const char *name, const char *const *labels, uint64_t value)
{
    fputs(name, page);
    for (size_t i = 0; labels && labels[i]; i += 2) {
        fprintf(page, "%c%s=\"", i == 0 ? '{' : ',', labels[i]);
        write_label_value(page, labels[i + 1]);
        fputs(labels[i + 2] ? "\"" : "\"}", page);
    }
    fprintf(page, " %" PRIu64 "\n", value);
}

void metrics_of_devices(FILE *page, ordio_engine *engine, const char *prefix, const char *label,
                        struct metered_device (*device_at)(void *context, size_t index),
                        void *context, size_t count)
{
    static const char *const families[][2] = {
        {"up", "Whether it is open and working."},
        {"stalled", "Whether the kernel holds an operation that should have ended."},
        {"queued", "Operations that wait for it."},
        {"operations_total", "Operations that have ended."},
        {"io_errors_total", "Operations that failed in the kernel."},
        {"outages_total", "Failures that took it down."},
        {"open_failures_total", "Opens and connects that failed."},
    };
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        char name[64];
        snprintf(name, sizeof name, "%s_%s", prefix, families[family][0]);
        metric_describe(page, name, families[family][1]);
        for (size_t i = 0; i < count; i++) {
            struct metered_device device = device_at(context, i);
            ordio_device_snapshot seen = {0};
            ordio_device_inspect(engine, device.handle, &seen, sizeof seen);
            const uint64_t values[] = {seen.state == ORDIO_DEVICE_UP,
                                       seen.stalled,
                                       seen.queued,
                                       seen.completed,
                                       seen.errors.io,
                                       seen.errors.outages,
                                       seen.errors.open_failures};
            metric_sample(page, name, LABELS(label, device.name), values[family]);
        }
    }
}

static void write_common(const struct metrics *metrics, FILE *page)
{
    ordio_engine_snapshot engine;
    ordio_engine_inspect(metrics->engine, &engine, sizeof engine);
    metric_describe(page, "ordio_build_info", "The version, and the back end in use.");
    metric_sample(page, "ordio_build_info",
                  LABELS("version", ordio_version(), "backend", ordio_backend_name(engine.backend)),
                  1);
    metric_describe(page, "ordio_connections", "Clients that are connected.");
    metric_sample(page, "ordio_connections", NULL, metrics->server->connections);
    metric_describe(page, "ordio_connections_total", "Clients that were let in.");
    metric_sample(page, "ordio_connections_total", NULL, metrics->server->admitted);
    metric_describe(page, "ordio_clients_dropped_total",
                    "Clients that were malformed, idle or too slow.");
    metric_sample(page, "ordio_clients_dropped_total", NULL, metrics->server->dropped);
    metric_describe(page, "ordio_faults_injected_total", "Faults injected on request.");
    for (ordio_fault fault = ORDIO_FAULT_ERROR; ordio_fault_name(fault); fault++)
        metric_sample(page, "ordio_faults_injected_total", LABELS("fault", ordio_fault_name(fault)),
                      engine.activity.faults[fault]);
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
{
    (void)method, (void)version, (void)upload, (void)upload_size, (void)request;
    const struct metrics *metrics = context;
    char *text = NULL;
    size_t length = 0;
    FILE *page = open_memstream(&text, &length);
    if (!page)
        return MHD_NO;
    bool found = strcmp(url, "/metrics") == 0;
    if (found) {
        write_common(metrics, page);
        metrics->write(metrics->context, page);
    } else {
        fputs("The metrics are at /metrics.\n", page);
    }
    struct MHD_Response *response =
        fclose(page) == 0 ? MHD_create_response_from_buffer(length, text, MHD_RESPMEM_MUST_FREE)
                          : NULL;
    if (!response) {
        free(text);
        return MHD_NO;
    }
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result result =
        MHD_queue_response(connection, found ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
    MHD_destroy_response(response);
    return result;
}

/* libmicrohttpd can do this itself, but does not keep the cause of a failure. */
static int listen_at(const char *address, const char *host, const char *port)
{
    struct addrinfo *found;
    int failure =
        getaddrinfo(host[0] ? host : NULL, port,
                    &(struct addrinfo){.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        service_fail("cannot serve metrics on %s: %s", address, gai_strerror(failure));
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (found->ai_family == AF_INET6) /* as for the listeners, only no host at all means both */
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){host[0] != '\0'}, sizeof(int));
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SCRAPERS_MAX) < 0)
        service_fail("cannot serve metrics on %s: %s", address, strerror(errno));
    freeaddrinfo(found);
    return fd;
}

void metrics_start(struct metrics *metrics, const char *address)
{
    if (!address)
        return;
    char host[256];
    const char *port = address_split(address, host);
    metrics->daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, answer, metrics, MHD_OPTION_LISTEN_SOCKET,
        listen_at(address, host, port), MHD_OPTION_CONNECTION_LIMIT, SCRAPERS_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, SCRAPER_IDLE_S, MHD_OPTION_END);
    if (!metrics->daemon)
        service_fail("cannot serve metrics on %s: no thread or memory", address);
    log_error("metrics on %.*s%u", (int)(port - address), address,
              MHD_get_daemon_info(metrics->daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
}

void metrics_stop(struct metrics *metrics)
{
    if (metrics->daemon)
        MHD_stop_daemon(metrics->daemon);
}
