#include "http/request.h"

#include <strings.h>

#include "network/special_addresses.h"
#include "network/verdict.h"

enum {
    STATUS_BAD_REQUEST = 400,
    STATUS_FORBIDDEN = 403,
    STATUS_MISDIRECTED = 421,
    STATUS_BAD_GATEWAY = 502,
    SHOWN_PATH_LIMIT = 200,
};

/* By these, some frameworks take a request for another than it is. */
static const char *const method_fields[] = {"x-http-method-override", "x-http-method",
                                            "x-method-override"};
static const char *const dropped_fields[] = {
    "x-original-url", "x-rewrite-url",       "x-forwarded-host", "forwarded",
    "max-forwards",   "proxy-authorization", "proxy-connection", "http2-settings",
};

/* CGI and its heirs read "_" as "-". */
static bool is_named(const struct field *field, const char *name)
{
    const char *own = field->name;
    while (*own && *name &&
           (*own == '_' ? strchr("-_", *name) != NULL : !strncasecmp(own, name, 1)))
        own++, name++;
    return !*own && !*name;
}

void fields_add(struct arena *arena, field_list *fields, const char *name, const char *value)
{
    VECTOR_PUSH(arena, fields, (struct field){name, value, false});
}

const char *fields_get(const field_list *fields, const char *name)
{
    VECTOR_FOREACH (field, fields)
        if (is_named(field, name))
            return field->value;
    return NULL;
}

void fields_remove(field_list *fields, const char *name)
{
    size_t kept = 0;
    VECTOR_FOREACH (field, fields)
        if (!is_named(field, name))
            fields->items[kept++] = *field;
    fields->count = kept;
}

static struct http_target target_of(const struct http_connection *connection)
{
    const struct handover *is = &connection->is;
    return (struct http_target){*is->name ? is->name : NULL, is->address, is->port};
}

static const char *host_of(struct arena *arena, const struct http_connection *connection)
{
    const struct handover *is = &connection->is;
    if (*is->name)
        return is->name;
    return address_is_localhost(&is->address) ? "localhost" : subnet_address(arena, &is->address);
}

const char *connection_destination(struct arena *arena, const struct http_connection *connection)
{
    return network_rule_format(arena, PROTOCOL_TCP, host_of(arena, connection),
                               connection->is.port);
}

bool connection_takes_secrets(const struct http_connection *connection)
{
    const struct http_target target = target_of(connection);
    VECTOR_FOREACH (secret, &connection->shared->secrets.by_rule)
        if (http_rule_covers_host(&secret->rule->requests, &target))
            return true;
    return false;
}

static struct refusal refuse(struct arena *arena, struct http_connection *connection,
                             unsigned status, struct use use)
{
    struct record *record = &connection->shared->record;
    use.count = 1;
    record_add(record, &record->blocked, use);
    return (struct refusal){status,
                            text_format(arena, PACKAGE_NAME ": %s\n", use_explain(arena, &use))};
}

struct refusal request_refuse(struct arena *arena, struct http_connection *connection,
                              unsigned status, const char *cause)
{
    return refuse(arena, connection, status,
                  (struct use){connection_destination(arena, connection), .cause = cause});
}

static const char *bracketed(struct arena *arena, const char *host)
{
    return strchr(host, ':') ? text_format(arena, "[%s]", host) : host;
}

/* Also writes the authority afresh. */
static bool is_for_this_host(struct arena *arena, const struct http_connection *connection,
                             struct http_request *request)
{
    const struct handover *is = &connection->is;
    char host[HOST_NAME_SIZE];
    unsigned port = 0;
    struct subnet address;
    if (!http_read_authority((struct span){request->authority, strlen(request->authority)}, host,
                             &port) ||
        (port && port != is->port))
        return false;
    request->authority = text_format(arena, port ? "%s:%u" : "%s", bracketed(arena, host), port);
    if (*is->name || !subnet_parse(host, &address))
        return text_equal(host, host_of(arena, connection));
    return subnet_contains(&address, &is->address);
}

/* The whole path, or if that is long or could not stand in a rule, the folder that holds it. */
static const char *shown_path(struct arena *arena, const char *path)
{
    size_t plain = 0;
    while (plain < SHOWN_PATH_LIMIT && path[plain] > ' ' && path[plain] <= '~' &&
           !strchr("*\"", path[plain]))
        plain++;
    if (!path[plain])
        return path;
    while (path[plain - 1] != '/')
        plain--;
    return text_format(arena, "%.*s*", (int)plain, path);
}

/* One rule for each method and host, whose path is what all of those requests share. */
static void record_lacking(struct http_connection *connection, struct use use)
{
    struct record *record = &connection->shared->record;
    struct use *kept = record_add(record, &record->allowed, use);
    connection->lacked_rule = true;
    size_t same = 0;
    while (kept->rule && kept->rule[same] && kept->rule[same] == use.rule[same])
        same++;
    if (!kept->rule || text_equal(kept->rule, use.rule) || kept->rule[same] == '*')
        return;
    while (kept->rule[same - 1] != '/')
        same--;
    kept->rule = text_format(&record->arena, "%.*s*", (int)same, kept->rule);
}

static struct refusal apply_rules(struct arena *arena, struct http_connection *connection,
                                  const char *method, const struct http_path *path)
{
    const struct settings *settings = &connection->shared->settings;
    const struct http_target target = target_of(connection);
    const struct http_rule *denial = NULL;
    enum verdict verdict = verdict_of_request(settings, &target, method, path, &denial);
    if (verdict == VERDICT_OPEN)
        return (struct refusal){0};

    const char *host = bracketed(arena, host_of(arena, connection));
    const char *shown = shown_path(arena, path->sent);
    const char *site =
        text_format(arena, "%.32s %s://%s", method, connection->is_tls ? "https" : "http", host);
    if (target.port != (connection->is_tls ? HTTPS_PORT : HTTP_PORT))
        site = text_format(arena, "%s:%u", site, target.port);
    struct use use = {text_format(arena, "%s%s", site, shown), .count = 1, .is_request = true};
    if (denial)
        use.cause = text_format(arena, "http.deny has \"%.200s\"", denial->text);
    else
        use.rule = text_format(arena, "%.32s %s%s", method, host, shown);
    if (denial || !settings->audit)
        return refuse(arena, connection, STATUS_FORBIDDEN, use);
    use.destination = site;
    record_lacking(connection, use);
    return (struct refusal){0};
}

static struct refusal judge_method(struct arena *arena, struct http_connection *connection,
                                   const char *method, const struct http_path *path)
{
    if (!is_http_method(method) || text_equal(method, "CONNECT"))
        return request_refuse(arena, connection, STATUS_BAD_REQUEST,
                              "a request's method was CONNECT, or was not in capitals");
    return apply_rules(arena, connection, method, path);
}

static struct refusal judge_methods(struct arena *arena, struct http_connection *connection,
                                    const struct http_request *request,
                                    const struct http_path *path)
{
    struct refusal refusal = judge_method(arena, connection, request->method, path);
    VECTOR_FOREACH (field, &request->fields)
        for (size_t i = 0; i < ARRAY_LENGTH(method_fields) && !refusal.status; i++)
            if (is_named(field, method_fields[i]))
                refusal = judge_method(arena, connection, field->value, path);
    return refusal;
}

static void add_to_query(struct arena *arena, const struct secret *secret, const char **query)
{
    const char *name = secret->rule->argument;
    string_list given = text_split(arena, **query ? *query + 1 : "", '&'), kept = {0};
    VECTOR_FOREACH (pair, &given) {
        const char *own = text_percent_decode(arena, text_copy(arena, *pair, strcspn(*pair, "=")));
        if (own && text_equal(own, name) && secret->rule->add_only)
            return;
        if (**pair && !(own && text_equal(own, name)))
            VECTOR_PUSH(arena, &kept, *pair);
    }
    VECTOR_PUSH(arena, &kept, text_format(arena, "%s=%s", name, secret->form));
    *query = text_format(arena, "?%s", text_join(arena, &kept, "&"));
}

static void add_to_fields(struct arena *arena, const struct secret *secret, field_list *fields)
{
    const struct auth_rule *rule = secret->rule;
    const char *name = rule->shape == SHAPE_HEADER ? rule->argument : "Authorization";
    const char *scheme = rule->shape == SHAPE_BEARER  ? "Bearer "
                         : rule->shape == SHAPE_BASIC ? "Basic "
                                                      : "";
    if (rule->add_only && fields_get(fields, name))
        return;
    fields_remove(fields, name);
    VECTOR_PUSH(arena, fields,
                (struct field){name, text_format(arena, "%s%s", scheme, secret->form), true});
}

static void add_secret(struct arena *arena, struct http_connection *connection,
                       struct http_request *request, const struct http_path *path,
                       const char **query)
{
    const struct http_target target = target_of(connection);
    VECTOR_FOREACH (secret, &connection->shared->secrets.by_rule) {
        const struct http_rule *rule = &secret->rule->requests;
        /* A rule for an address says nothing of the names that are served there. */
        if (!rule->host.name != !target.name ||
            !http_rule_covers(rule, RULE_ALLOWS, &target, request->method, path))
            continue;
        if (!connection->server_is_verified && !address_is_localhost(&target.address))
            record_warn(&connection->shared->record,
                        text_format(arena,
                                    "credential %s was left out of a request without TLS; have "
                                    "the job use https://",
                                    secret->rule->credential));
        else if (secret->rule->shape == SHAPE_QUERY)
            add_to_query(arena, secret, query);
        else
            add_to_fields(arena, secret, &request->fields);
        return;
    }
}

/* A secret could not be found in a compressed response. */
static void ask_for_plain_answer(struct arena *arena, field_list *fields)
{
    fields_remove(fields, "accept-encoding");
    fields_remove(fields, "grpc-accept-encoding");
    fields_remove(fields, "sec-websocket-extensions");
    fields_add(arena, fields, "Accept-Encoding", "identity");
}

struct refusal request_judge(struct arena *arena, struct http_connection *connection,
                             struct http_request *request)
{
    if (*connection->failure)
        return request_refuse(arena, connection, STATUS_BAD_GATEWAY, connection->failure);
    if (!is_for_this_host(arena, connection, request) ||
        (*connection->is.name && !connection->is.name_leads_there && !connection->is_tls))
        return request_refuse(arena, connection, STATUS_MISDIRECTED,
                              "a request named another host or port than its connection's");
    struct http_path path;
    const char *query = strchrnul(request->target, '?');
    const char *problem =
        http_path_read(arena, request->target, (size_t)(query - request->target), &path);
    if (problem || strchr(query, '#'))
        return request_refuse(arena, connection, STATUS_BAD_REQUEST,
                              text_format(arena, "a request's path had %s, on which servers differ",
                                          problem ?: "a \"#\""));
    struct refusal refusal = judge_methods(arena, connection, request, &path);
    if (refusal.status)
        return refusal;

    for (size_t i = 0; i < ARRAY_LENGTH(dropped_fields); i++)
        fields_remove(&request->fields, dropped_fields[i]);
    if (connection->masked) {
        ask_for_plain_answer(arena, &request->fields);
        add_secret(arena, connection, request, &path, &query);
    }
    request->target = text_format(arena, "%s%s", path.sent, query);
    return refusal;
}
