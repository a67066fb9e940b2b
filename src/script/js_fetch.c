/* The fetches of one call. Each that is sent has a task and a scope of its own, so that it can be
 * aborted alone. That task runs on the loop while the script may be on another thread: it reads the
 * request and writes the outcome, and the script's side reads that only when back on the loop. */
#include "script/js_natives.h"

/* The responses that are on their way are all that a call holds outside its heap. */
enum { MAX_SENT = 32, MAX_QUEUED = 10000 };

struct js_fetch {
    aw_link link;
    const akis_call *call;
    int32_t id;
    bool aborted;
    JSValue body, succeed, fail, failure;
    aw_scope *scope; /* Once it is sent. */
    aw_cond *answered;

    aw_fetch_request request;
    int64_t answered_ns; /* AW_FOREVER until there is an outcome. */
    aw_response *response;
    aw_error err;

    aw_header headers[]; /* And behind them, the text of the head. */
};

static js_fetch *fetch_at(aw_link *link)
{
    return link ? AW_CONTAINER(link, js_fetch, link) : nullptr;
}

/* Header values are Latin-1 on the wire. */
static void copy_as_latin1(char *to, aw_str utf8)
{
    const unsigned char *from = (const unsigned char *)utf8.data;
    for (size_t i = 0; i < utf8.size; i++) {
        bool is_pair = from[i] > 0x7f;
        *to++ = (char)(is_pair ? from[i] << 6 | (from[i + 1] & 0x3f) : from[i]);
        i += is_pair;
    }
}

static const char *next_field(const char **fields)
{
    const char *field = *fields;
    *fields += strlen(field) + 1;
    return field;
}

/* `head` is as web/fetch.js describes it. Throws and gives null on failure. */
static js_fetch *new_fetch(js_runtime *runtime, aw_str head)
{
    size_t count = 0;
    for (size_t i = 0; i < head.size; i++)
        count += !head.data[i];
    count /= 2;
    js_fetch *made =
        js_mallocz(runtime->context, sizeof *made + count * sizeof(aw_header) + head.size + 1);
    if (!made)
        return nullptr;
    char *text = (char *)&made->headers[count];
    copy_as_latin1(text, head);

    const char *fields = text;
    made->request.method = next_field(&fields);
    made->request.url = next_field(&fields);
    made->request.headers = (aw_headers){made->headers, count};
    for (size_t i = 0; i < count; i++) {
        made->headers[i].name = next_field(&fields);
        made->headers[i].value = next_field(&fields);
    }
    return made;
}

/* (head, bytes or null, follows redirects, succeed, fail, failure): gives its id. Unless it is
 * aborted, one of these is called:
 *     succeed(status, head, bytes, redirected)
 *     fail(code, message) */
JSValue akis_js_start_fetch(js_runtime *runtime, JSValueConst *args)
{
    JSContext *context = runtime->context;
    js_fetches *fetches = &runtime->fetches;
    if (!runtime->call->fetch)
        return JS_ThrowTypeError(context, "this script may not fetch: only a task's mapping may");
    if (fetches->queued_count == MAX_QUEUED)
        return JS_ThrowRangeError(context, "a script can queue at most %d fetches", MAX_QUEUED);

    aw_str body = {}, head = akis_js_text_of(runtime, args[0]);
    bool ok = head.data && (JS_IsNull(args[1]) || akis_js_bytes_of(runtime, args[1], &body));
    js_fetch *added = ok ? new_fetch(runtime, head) : nullptr;
    JS_FreeCString(context, head.data);
    if (!added)
        return JS_EXCEPTION;

    added->request.body = body;
    added->request.redirect = JS_ToBool(context, args[2]) ? AW_REDIRECT_FOLLOW : AW_REDIRECT_MANUAL;
    added->request.timeout_ms = runtime->limits->script_total_ms;
    added->call = runtime->call;
    added->id = fetches->last_id = fetches->last_id % INT32_MAX + 1;
    added->body = JS_DupValue(context, args[1]);
    added->succeed = JS_DupValue(context, args[3]);
    added->fail = JS_DupValue(context, args[4]);
    added->failure = JS_DupValue(context, args[5]);
    added->answered = &fetches->answered;
    added->answered_ns = AW_FOREVER;
    aw_list_append(&fetches->queued, &added->link);
    fetches->queued_count++;
    return JS_NewInt32(context, added->id);
}

/* One that was sent is cancelled, and waited for. */
static void withdraw(js_runtime *runtime, js_fetch *gone)
{
    js_fetches *fetches = &runtime->fetches;
    aw_list_remove(gone->scope ? &fetches->sent : &fetches->queued, &gone->link);
    --*(gone->scope ? &fetches->sent_count : &fetches->queued_count);
    if (gone->scope) {
        akis_js_return_to_loop(runtime);
        aw_scope_cancel(gone->scope);
        aw_scope_close(gone->scope);
    }
}

static void free_fetch(JSContext *context, js_fetch *gone)
{
    aw_response_free(gone->response);
    JS_FreeValues(context, gone->body, gone->succeed, gone->fail, gone->failure);
    js_free(context, gone);
}

static void discard(js_runtime *runtime, js_fetch *gone)
{
    withdraw(runtime, gone);
    free_fetch(runtime->context, gone);
}

static js_fetch *find(const aw_list *list, int32_t id)
{
    AW_LIST_EACH(link, list) {
        if (fetch_at(link)->id == id)
            return fetch_at(link);
    }
    return nullptr;
}

/* (id) */
JSValue akis_js_abort_fetch(js_runtime *runtime, JSValueConst *args)
{
    int32_t id = JS_VALUE_GET_INT(args[0]);
    js_fetch *found = find(&runtime->fetches.sent, id);
    if (found)
        found->aborted = true;
    else if ((found = find(&runtime->fetches.queued, id)))
        discard(runtime, found);
    return JS_UNDEFINED;
}

static void conclude(js_fetch *one, int status)
{
    one->err.status = status;
    one->answered_ns = aw_now_ns();
    aw_cond_signal(one->answered);
}

static int perform(void *arg)
{
    js_fetch *one = arg;
    conclude(one, one->call->fetch(one->call->arg, &one->request, &one->response, &one->err));
    return AW_OK;
}

void akis_js_fetches_send(js_runtime *runtime)
{
    js_fetches *fetches = &runtime->fetches;
    AW_LIST_EACH(link, &fetches->sent) {
        if (fetch_at(link)->aborted)
            discard(runtime, fetch_at(link));
    }
    while (fetches->queued_count && fetches->sent_count < MAX_SENT) {
        js_fetch *next = fetch_at(fetches->queued.first);
        withdraw(runtime, next);
        aw_list_append(&fetches->sent, &next->link);
        fetches->sent_count++;
        next->scope = aw_scope_new();
        if (aw_spawn(next->scope, "fetch of a script", perform, next) != AW_OK)
            conclude(next, aw_fail(&next->err, AW_NETWORK, "the server has too many tasks"));
    }
}

static js_fetch *first_answered(const js_fetches *fetches)
{
    js_fetch *first = fetch_at(fetches->sent.first);
    AW_LIST_EACH(link, &fetches->sent) {
        if (fetch_at(link)->answered_ns < first->answered_ns)
            first = fetch_at(link);
    }
    return first;
}

int64_t akis_js_fetches_answered_ns(const js_runtime *runtime)
{
    const js_fetch *first = first_answered(&runtime->fetches);
    return first ? first->answered_ns : AW_FOREVER;
}

js_fetch *akis_js_fetches_take(js_runtime *runtime, int64_t before_ns)
{
    js_fetch *first = first_answered(&runtime->fetches);
    if (!first || first->answered_ns >= before_ns)
        return nullptr;
    withdraw(runtime, first);
    return first;
}

static JSValue new_head(js_runtime *runtime, const aw_response *response)
{
    aw_buf head = {};
    aw_buf_printf(&head, "%s%c%s", response->reason, 0, response->url);
    for (size_t i = 0; i < response->headers.count; i++) {
        const aw_header *header = &response->headers.items[i];
        aw_buf_printf(&head, "%c%s%c%s", 0, header->name, 0, header->value);
    }
    JSValue text = akis_js_new_latin1(runtime, aw_buf_str(&head));
    aw_buf_free(&head);
    return text;
}

static bool succeed(js_runtime *runtime, const js_fetch *one)
{
    const aw_response *response = one->response;
    JSValue args[] = {JS_NewInt32(runtime->context, response->status), new_head(runtime, response),
                      akis_js_new_bytes(runtime, response->body),
                      JS_NewBool(runtime->context, response->redirected)};
    return akis_js_call_back(runtime, one->succeed, AW_COUNT(args), args);
}

static bool fail(js_runtime *runtime, const js_fetch *one, const char *code, const char *message)
{
    JSValue args[] = {JS_NewString(runtime->context, code),
                      JS_NewString(runtime->context, message)};
    return akis_js_call_back(runtime, one->fail, AW_COUNT(args), args);
}

/* A failure of the engine, such as a lost commit, is not for the script to catch. */
static bool report(js_runtime *runtime, const js_fetch *one)
{
    switch (one->err.status) {
    case AW_OK:
        return succeed(runtime, one);
    case AW_INVALID:
    case AW_NETWORK:
        return fail(runtime, one, "NOT_SENT", one->err.message);
    case AW_UNKNOWN:
    case AW_TIMEOUT:
        return fail(runtime, one, "OUTCOME_UNKNOWN", one->err.message);
    case AW_TOO_LARGE:
        return fail(runtime, one, "TOO_LARGE", one->err.message);
    default:
        akis_js_stop(runtime, one->err.status);
        return false;
    }
}

bool akis_js_fetch_deliver(js_runtime *runtime, js_fetch *fetch)
{
    bool ok = report(runtime, fetch);
    free_fetch(runtime->context, fetch);
    return ok;
}

static js_fetch *first_pending(const js_fetches *fetches)
{
    AW_LIST_EACH(link, &fetches->sent) {
        if (!fetch_at(link)->aborted)
            return fetch_at(link);
    }
    return fetch_at(fetches->queued.first);
}

JSValueConst akis_js_fetches_pending(const js_runtime *runtime)
{
    const js_fetch *first = first_pending(&runtime->fetches);
    return first ? first->failure : JS_UNDEFINED;
}

bool akis_js_fetches_abandon_first(js_runtime *runtime)
{
    js_fetch *first = first_pending(&runtime->fetches);
    withdraw(runtime, first);
    bool ok = fail(runtime, first, "ABANDONED", "the handler has returned");
    free_fetch(runtime->context, first);
    return ok;
}

/* Cancelling needs the loop, but their callbacks may be all that keeps a large heap alive. */
void akis_js_fetches_clear(js_runtime *runtime)
{
    js_fetches *fetches = &runtime->fetches;
    aw_list ended = {};
    for (aw_link *link; (link = fetches->sent.first ?: fetches->queued.first);) {
        withdraw(runtime, fetch_at(link));
        aw_list_append(&ended, link);
    }
    akis_js_leave_if_heavy(runtime);
    for (aw_link *link; (link = aw_list_shift(&ended));)
        free_fetch(runtime->context, fetch_at(link));
    fetches->last_id = 0;
}
