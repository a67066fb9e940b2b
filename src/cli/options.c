#include "cli/options.h"

#include "api/host.h"
#include "base/text.h"

#include <inttypes.h>

typedef enum { TEXT, LIST, SWITCH, COUNT, SIZE, TIME } flag_type;

#define AT(member) offsetof(akis_options, member)

static const char default_data[] = "./akis-data";

static const struct flag {
    const char *name;
    flag_type type;
    size_t offset;
    const char *argument, *fallback, *help;
    int64_t most;
} flags[] = {
    {"data", TEXT, AT(data), "DIR", default_data, "where instances are stored", 0},
    {"store", TEXT, AT(store), "URL", nullptr, "a PostgreSQL database to store them in instead", 0},
    {"lease", TIME, AT(lease_ms), "TIME", "5s", "how long a silent node keeps its work", 3'600'000},
    {"listen", TEXT, AT(listen), "HOST:PORT", "127.0.0.1:4201", "address to serve on", 0},
    {"set", LIST, AT(settings), "KEY=VALUE", nullptr, "a value for config; may be repeated", 0},
    {"secrets", TEXT, AT(secrets), "DIR", nullptr, "a folder with one file for each secret", 0},
    {"connections", TEXT, AT(connections), "FILE", nullptr,
     "named connections, which win over the folders' own", 0},
    {"dapr", TEXT, AT(dapr), "URL", nullptr, "the HTTP address of Dapr's sidecar", 0},
    {"dapr-subscribe", LIST, AT(subscriptions), "RULE", nullptr,
     "PUBSUB/TOPIC=DOMAIN/WORKFLOW[/TRANSITION]; may be repeated", 0},
    {"dapr-subscribe-raw", LIST, AT(raw_subscriptions), "RULE", nullptr,
     "the same for a topic without CloudEvents", 0},
    {"dapr-continuations", TEXT, AT(continuations), "TOPIC", nullptr,
     "the PUBSUB/TOPIC that hands out asynchronous work", 0},
    {"dapr-grace", TIME, AT(continuation_grace_ms), "TIME", "2s",
     "how long that work may wait for its message", 3600000},
    {"allow-origin", LIST, AT(origins), "ORIGIN", nullptr,
     "a web origin that may call; may be repeated", 0},
    {"trust-gateway", SWITCH, AT(trust_gateway), "", nullptr,
     "a gateway in front vouches for callers", 0},
    {"jwt-key", TEXT, AT(jwt.key_file), "FILE", nullptr,
     "the keys to check tokens with: PEM or JWK", 0},
    {"jwt-jwks", TEXT, AT(jwt.jwks_url), "URL", nullptr, "where to fetch those keys instead", 0},
    {"jwt-refresh", TIME, AT(jwt.refresh_ms), "TIME", "300s", "how often to fetch them", INT32_MAX},
    {"jwt-issuer", TEXT, AT(jwt.issuer), "TEXT", nullptr, "the iss that tokens must have", 0},
    {"jwt-audience", TEXT, AT(jwt.audience), "TEXT", nullptr, "the aud that tokens must have", 0},
    {"jwt-user-claim", TEXT, AT(jwt.user_claim), "NAME", "act_sub", "who acts", 0},
    {"jwt-subject-claim", TEXT, AT(jwt.subject_claim), "NAME", "sub", "on whose behalf", 0},
    {"jwt-roles-claim", TEXT, AT(jwt.roles_claim), "NAME", "roles", "with which roles", 0},
    {"max-body", SIZE, AT(limits.body_bytes), "SIZE", "10MiB", "a request's body", 1 << 28},
    {"max-bodies", SIZE, AT(limits.bodies_bytes), "SIZE", "128MiB",
     "the bodies of all requests under way", INT64_C(1) << 40},
    {"max-data", SIZE, AT(limits.data_bytes), "SIZE", "10MiB", "an instance's data", 1 << 28},
    {"max-response", SIZE, AT(limits.response_bytes), "SIZE", "10MiB", "a task's response",
     1 << 26},
    {"max-headers", SIZE, AT(limits.header_bytes), "SIZE", "32KiB", "a request's headers", 1 << 24},
    {"max-nesting", COUNT, AT(limits.nesting), "N", "256", "levels of JSON", 512},
    {"max-chain", COUNT, AT(limits.chain), "N", "50", "automatic transitions in a row", 100000},
    {"max-depth", COUNT, AT(limits.depth), "N", "20", "subflows or calls within each other", 1000},
    {"max-waiting-events", COUNT, AT(limits.waiting_events), "N", "100000",
     "events that wait, in one workflow", INT32_MAX},
    {"event-ttl", TIME, AT(limits.event_ms), "TIME", "7d", "how long an event may wait",
     INT64_C(1) << 42},
    {"max-runs", COUNT, AT(limits.runs), "N", "1024", "asynchronous work that runs at once", 4096},
    {"max-waiting-scripts", COUNT, AT(limits.waiting_scripts), "N", "1024",
     "scripts that fetch or sleep at once", 10000},
    {"max-connections", COUNT, AT(limits.connections), "N", "100000", "open connections",
     INT32_MAX},
    {"header-timeout", TIME, AT(limits.header_ms), "TIME", "10s", "to send a request's headers",
     INT32_MAX},
    {"list-timeout", TIME, AT(limits.list_ms), "TIME", "30s", "the search for one list", INT32_MAX},
    {"script-compute", TIME, AT(limits.script_compute_ms), "TIME", "5s", "a script's computing",
     INT32_MAX},
    {"script-timeout", TIME, AT(limits.script_total_ms), "TIME", "60s", "a script's time in all",
     INT32_MAX},
    {"script-memory", SIZE, AT(limits.script_memory_bytes), "SIZE", "64MiB", "a script's memory",
     INT64_C(1) << 36},
};

/* A copy takes only the two that name the stores. */
static const struct flag *end_of_flags(const akis_options *options)
{
    return flags + (options->verb == AKIS_COPY_STORE ? 2 : AW_COUNT(flags));
}

/* Named so that they are refused and not taken for slips, in the environment too. */
static const char *const unsupported[] = {"dialect"};

void akis_options_print(FILE *out)
{
    for (const struct flag *flag = flags; flag < flags + AW_COUNT(flags); flag++) {
        int width = fprintf(out, "  --%s %s", flag->name, flag->argument);
        fprintf(out, "%*s%s", 30 - width, "", flag->help);
        if (flag->fallback)
            fprintf(out, " (%s)", flag->fallback);
        fputc('\n', out);
    }
}

static int parse_amount(const struct flag *flag, const char *text, int64_t *amount, aw_error *err)
{
    static const struct {
        flag_type type;
        const char *suffix;
        int64_t factor;
    } units[] = {
        {COUNT, "", 1},         {SIZE, "", 1},          {SIZE, "KiB", 1 << 10},
        {SIZE, "MiB", 1 << 20}, {SIZE, "GiB", 1 << 30}, {TIME, "ms", 1},
        {TIME, "s", 1000},      {TIME, "m", 60000},     {TIME, "h", 3600000},
        {TIME, "d", 86400000},
    };
    aw_str digits = {text, strspn(text, "0123456789")};
    int64_t number = 0;
    aw_str_to_int(digits, &number);
    for (size_t i = 0; number > 0 && i < AW_COUNT(units); i++) {
        if (units[i].type != flag->type ||
            !aw_str_is(aw_str_of(text + digits.size), units[i].suffix))
            continue;
        if (number > flag->most / units[i].factor)
            return aw_fail(err, AW_INVALID, "--%s may be at most %" PRId64, flag->name, flag->most);
        *amount = number * units[i].factor;
        return AW_OK;
    }
    return aw_fail(err, AW_INVALID, "--%s takes a positive amount like %s, not \"%s\"", flag->name,
                   flag->fallback, text);
}

static int set(akis_options *options, const struct flag *flag, const char *value, aw_error *err)
{
    void *place = (char *)options + flag->offset;
    if (flag->type == TEXT) {
        *(const char **)place = value;
    } else if (flag->type == LIST) {
        akis_strings *list = place;
        *AW_PUSH(list->items, list->count) = value;
    } else if (flag->type == SWITCH) {
        int index = akis_word_index("false true 0 1", aw_str_of(value));
        if (index < 0)
            return aw_fail(err, AW_INVALID, "--%s is true or false, not \"%s\"", flag->name, value);
        *(bool *)place = index % 2;
    } else {
        return parse_amount(flag, value, place, err);
    }
    return AW_OK;
}

static const char *variable_for(akis_options *options, const char *name)
{
    char *variable = aw_arena_printf(&options->arena, "AKIS_%s", name);
    for (char *c = variable; *c; c++)
        *c = (char)(*c == '-' ? '_' : aw_upper(*c));
    const char *value = getenv(variable);
    return value && *value ? value : nullptr;
}

/* A variable holds the items of a list on separate lines. */
static int set_from_environment(akis_options *options, const struct flag *flag, aw_error *err)
{
    const char *value = variable_for(options, flag->name) ?: flag->fallback;
    if (flag->type != LIST)
        return value ? set(options, flag, value, err) : AW_OK;
    for (aw_str rest = aw_str_of(value), line; aw_str_next(&rest, '\n', &line);) {
        if (aw_str_trim(line).size)
            set(options, flag, aw_arena_dup(&options->arena, aw_str_trim(line)), err);
    }
    return AW_OK;
}

static int refuse_flag(const akis_options *options, aw_str name, aw_error *err)
{
    aw_buf names = {};
    for (const struct flag *flag = flags; flag < end_of_flags(options); flag++)
        aw_buf_printf(&names, "%s ", flag->name);
    aw_str nearest = akis_nearest_word(names.data, name);
    aw_error_set(err, AW_INVALID, "there is no flag --%.*s; %s%.*s%s", AW_STR_ARG(name),
                 nearest.data ? "did you mean --" : "see akis --help", (int)nearest.size,
                 nearest.data ?: "", nearest.data ? "?" : "");
    for (size_t i = 0; i < AW_COUNT(unsupported); i++) {
        if (aw_str_is(name, unsupported[i]))
            aw_error_set(err, AW_INVALID, "--%s is not supported", unsupported[i]);
    }
    aw_buf_free(&names);
    return AW_INVALID;
}

/* Takes `--name value`, `--name=value` or a folder from `*args`, which ends in null. */
static int take_argument(akis_options *options, char ***args, aw_error *err)
{
    const char *word = *(*args)++;
    if (*word != '-') {
        *AW_PUSH(options->folders.items, options->folders.count) = word;
        return AW_OK;
    }
    aw_str value = aw_str_of(word + strspn(word, "-")), name;
    aw_str_next(&value, '=', &name);
    if (akis_word_index("help h", name) >= 0) {
        options->help = true;
        return AW_OK;
    }
    for (const struct flag *flag = flags; flag < end_of_flags(options); flag++) {
        if (!aw_str_is(name, flag->name))
            continue;
        if (!value.data && flag->type != SWITCH && !**args)
            return aw_fail(err, AW_INVALID, "--%s needs %s", flag->name, flag->argument);
        return set(options, flag, value.data ?: flag->type == SWITCH ? "true" : *(*args)++, err);
    }
    return refuse_flag(options, name, err);
}

static int read_address(akis_options *options, aw_error *err)
{
    aw_str digits, host = akis_host_of(aw_str_of(options->listen), &digits);
    int64_t port;
    if (!aw_str_to_int(digits, &port) || port > UINT16_MAX)
        return aw_fail(err, AW_INVALID, "--listen takes HOST:PORT, not \"%s\"", options->listen);
    if (!akis_is_loopback(host) && !options->trust_gateway && !akis_takes_tokens(options))
        return aw_fail(err, AW_INVALID,
                       "%s can be reached from other machines, and callers there could claim to be "
                       "anyone; have their tokens checked with --jwt-jwks or --jwt-key, or put a "
                       "gateway that authenticates them in front and add --trust-gateway",
                       options->listen);
    options->ip = aw_str_is(host, "localhost") ? "127.0.0.1" : aw_arena_dup(&options->arena, host);
    options->port = (int)port;
    return AW_OK;
}

/* Whoever can change the keys on their way here can be anyone. */
static bool is_safe_source(const char *url)
{
    if (strncmp(url, "http://", strlen("http://")) != 0)
        return strncmp(url, "https://", strlen("https://")) == 0;
    url += strlen("http://");
    aw_str authority = {url, strcspn(url, "/?#")};
    return !memchr(authority.data, '@', authority.size) &&
           akis_is_loopback(akis_host_of(authority, nullptr));
}

static int check_identity(const akis_options *options, aw_error *err)
{
    const akis_jwt_options *jwt = &options->jwt;
    bool tokens = akis_takes_tokens(options);
    if (!!jwt->key_file + !!jwt->jwks_url + options->trust_gateway > 1)
        return aw_fail(err, AW_INVALID,
                       "give only one of --jwt-key, --jwt-jwks and --trust-gateway");
    if (!tokens && (jwt->issuer || jwt->audience))
        return aw_fail(err, AW_INVALID, "an issuer and an audience need --jwt-key or --jwt-jwks");
    if (tokens && (!aw_str_of(jwt->issuer).size || !aw_str_of(jwt->audience).size))
        return aw_fail(err, AW_INVALID,
                       "tokens need --jwt-issuer and --jwt-audience, or those meant for any other "
                       "service would pass");
    if (jwt->jwks_url && !is_safe_source(jwt->jwks_url))
        return aw_fail(err, AW_INVALID, "--jwt-jwks takes an https URL, or http on loopback");
    return AW_OK;
}

static int check_origins(const akis_strings *origins, aw_error *err)
{
    for (size_t i = 0; i < origins->count; i++) {
        const char *scheme_end = strstr(origins->items[i], "://");
        if (!scheme_end || strpbrk(scheme_end + strlen("://"), "/*"))
            return aw_fail(err, AW_INVALID,
                           "--allow-origin takes one origin with no path, like "
                           "https://app.example, not \"%s\"",
                           origins->items[i]);
    }
    return AW_OK;
}

static bool is_database(const char *url)
{
    return strncmp(url, "postgres://", strlen("postgres://")) == 0 ||
           strncmp(url, "postgresql://", strlen("postgresql://")) == 0;
}

/* A URL may hold a password, so it is not quoted, nor taken for a folder, whose name would be. */
static int check_store(const akis_options *options, aw_error *err)
{
    bool astray = is_database(options->data);
    for (size_t i = 0; i < options->folders.count; i++)
        astray |= is_database(options->folders.items[i]);
    if (astray)
        return aw_fail(err, AW_INVALID, "a database's URL goes after --store");
    if (options->store && !is_database(options->store))
        return aw_fail(err, AW_INVALID, "--store takes a URL like postgres://user@host/database");
    return AW_OK;
}

static int finish_serve(akis_options *options, aw_error *err)
{
    /* Most likely a secret that failed to arrive, and the node must not serve from a folder. */
    if (!options->store && options->data == default_data && getenv("AKIS_STORE"))
        return aw_fail(err, AW_INVALID,
                       "AKIS_STORE is empty; give a URL, or name a folder with --data");
    if (options->store && options->data != default_data)
        return aw_fail(err, AW_INVALID,
                       "give only one of --data (AKIS_DATA) and --store (AKIS_STORE); to move a "
                       "folder into PostgreSQL, use akis store copy");
    if (!options->folders.count)
        *AW_PUSH(options->folders.items, options->folders.count) = ".";
    int rc = check_identity(options, err);
    return rc ?: read_address(options, err) ?: check_origins(&options->origins, err);
}

static int finish_copy(akis_options *options, aw_error *err)
{
    if (options->folders.count)
        return aw_fail(err, AW_INVALID, "the folder to copy from goes after --data");
    return options->store || options->help
               ? AW_OK
               : aw_fail(err, AW_INVALID, "a copy needs --store, with the database to copy into");
}

int akis_options_parse(akis_options *options, char **args, aw_error *err)
{
    int rc = AW_OK;
    for (size_t i = 0; rc == AW_OK && i < AW_COUNT(unsupported); i++) {
        if (variable_for(options, unsupported[i]))
            rc = refuse_flag(options, aw_str_of(unsupported[i]), err);
    }
    for (const struct flag *flag = flags; rc == AW_OK && flag < end_of_flags(options); flag++)
        rc = set_from_environment(options, flag, err);
    while (rc == AW_OK && *args)
        rc = take_argument(options, &args, err);
    rc = rc ?: check_store(options, err);
    return rc ?: (options->verb == AKIS_SERVE ? finish_serve : finish_copy)(options, err);
}

void akis_options_free(akis_options *options)
{
    free(options->folders.items);
    free(options->settings.items);
    free(options->origins.items);
    free(options->subscriptions.items);
    free(options->raw_subscriptions.items);
    aw_arena_free(&options->arena);
}
