/* A lazy value begins as a place in a document's text. A read looks the member up there, converts
 * it and remembers it. Anything else, or a great many reads, *opens* the value: its members go into
 * a plain object or array, to which all is passed on from then. Large members are lazy in turn.
 *
 * An object is of an exotic class. Only a proxy can pass for an array, so an array is one, and its
 * handler is of that class: to be asked for any trap but `get` is its sign to open. */
#include "script/js_lazy.h"

#include "script/js_natives.h"
#include "json/span.h"
#include "json/write.h"

/* About as many searches of the text as cost what opening does. */
enum { MOST_SEARCHES = 32 };

typedef struct known {
    struct known *next;
    JSAtom name;
    JSValue value;
} known;

typedef struct {
    enum { OBJECT, ARRAY, CONTEXT } kind;
    bool is_open, differs; /* From its text, by what it was given. */
    int searches;
    aw_str text;
    known *members; /* Until it is open. */
    JSValue plain;  /* Once it is. For an array, the proxy's target from the start. */
} lazy;

static lazy *lazy_of(JSValueConst object)
{
    return JS_GetAnyOpaque(object, &(JSClassID){});
}

static void forget(JSRuntime *quickjs, lazy *self)
{
    for (known *member; (member = self->members);) {
        self->members = member->next;
        JS_FreeAtomRT(quickjs, member->name);
        JS_FreeValueRT(quickjs, member->value);
        js_free_rt(quickjs, member);
    }
}

/* Takes the value. */
static bool remember(JSContext *context, lazy *self, JSAtom name, JSValue value)
{
    known *member = JS_IsException(value) ? nullptr : js_malloc(context, sizeof *member);
    if (!member) {
        JS_FreeValue(context, value);
        return false;
    }
    *member = (known){self->members, JS_DupAtom(context, name), value};
    self->members = member;
    return true;
}

static const known *recall(const lazy *self, JSAtom name)
{
    const known *member = self->members;
    while (member && member->name != name)
        member = member->next;
    return member;
}

static bool fill_context(js_runtime *runtime, const lazy *self)
{
    for (akis_context_member i = 0; i < AKIS_CONTEXT_MEMBER_COUNT; i++) {
        JSAtom name = runtime->members[i];
        JSValue value = recall(self, name) ? JS_NULL : akis_js_context_member(runtime, i);
        if (JS_IsException(value) ||
            JS_DefinePropertyValue(runtime->context, self->plain, name, value, JS_PROP_C_W_E) < 0)
            return false;
    }
    return true;
}

static bool open_up(js_runtime *runtime, lazy *self)
{
    JSContext *context = runtime->context;
    if (self->is_open)
        return true;
    if (!JS_IsObject(self->plain))
        self->plain = JS_NewObject(context);
    bool ok = !JS_IsException(self->plain) &&
              (self->kind == CONTEXT ? fill_context(runtime, self)
                                     : akis_js_fill(runtime, self->plain, self->text));

    /* The script may hold what it has read, and have changed it. */
    for (const known *member = self->members; ok && member; member = member->next) {
        int flags = self->kind == ARRAY
                        ? JS_PROP_HAS_VALUE
                        : JS_PROP_HAS_VALUE | JS_PROP_C_W_E | JS_PROP_C_W_E << JS_PROP_HAS_SHIFT;
        ok = JS_DefineProperty(context, self->plain, member->name, member->value, JS_UNDEFINED,
                               JS_UNDEFINED, flags) >= 0;
    }
    if (ok)
        forget(runtime->quickjs, self);
    return self->is_open = ok;
}

/* Those that search give undefined for what is not there, which JSON cannot hold. */

static JSValue search_context(js_runtime *runtime, JSAtom name)
{
    for (akis_context_member i = 0; i < AKIS_CONTEXT_MEMBER_COUNT; i++) {
        if (name == runtime->members[i])
            return akis_js_context_member(runtime, i);
    }
    return JS_UNDEFINED;
}

static JSValue search_text(js_runtime *runtime, lazy *self, aw_str name)
{
    int64_t index = 0;
    bool is_length = self->kind == ARRAY && aw_str_equal(name, AW_STR("length"));
    if (self->kind == ARRAY && !is_length &&
        (!aw_str_to_int(name, &index) || (name.size > 1 && *name.data == '0')))
        return JS_UNDEFINED;
    if (++self->searches > MOST_SEARCHES || akis_needs_escapes(name))
        return open_up(runtime, self) ? JS_UNDEFINED : JS_EXCEPTION;
    if (!akis_js_before_scan(runtime, self->text.size))
        return JS_EXCEPTION;
    if (is_length)
        return JS_NewInt64(runtime->context, (int64_t)akis_span_count_items(self->text));
    aw_str found = self->kind == ARRAY ? akis_span_seek_item(self->text, index)
                                       : akis_span_seek(self->text, name);
    return found.data ? akis_js_from_json(runtime, found) : JS_UNDEFINED;
}

static JSValue search(js_runtime *runtime, lazy *self, JSAtom name)
{
    if (self->kind == CONTEXT)
        return search_context(runtime, name);
    JSContext *context = runtime->context;
    JSValue key = JS_AtomToValue(context, name);
    if (!JS_IsString(key)) {
        JS_FreeValue(context, key);
        return JS_IsException(key) ? key : JS_UNDEFINED;
    }
    aw_str text;
    text.data = JS_ToCStringLen(context, &text.size, key);
    JSValue value = text.data ? search_text(runtime, self, text) : JS_EXCEPTION;
    JS_FreeCString(context, text.data);
    JS_FreeValue(context, key);
    return value;
}

/* Of a value that is not open. If that gives undefined, it may be open afterwards. */
static JSValue read_member(js_runtime *runtime, lazy *self, JSAtom name)
{
    JSContext *context = runtime->context;
    const known *member = recall(self, name);
    if (member)
        return JS_DupValue(context, member->value);
    JSValue value = search(runtime, self, name);
    if (JS_IsUndefined(value))
        return value;
    return remember(context, self, name, value) ? JS_DupValue(context, value) : JS_EXCEPTION;
}

/* The trap `get`, with the arguments (target, key). */
static JSValue read_item(JSContext *context, JSValueConst handler, int, JSValueConst *args)
{
    JSAtom name = JS_ValueToAtom(context, args[1]);
    if (name == JS_ATOM_NULL)
        return JS_EXCEPTION;
    JSValue value = read_member(JS_GetContextOpaque(context), lazy_of(handler), name);
    if (JS_IsUndefined(value))
        value = JS_GetProperty(context, args[0], name);
    JS_FreeAtom(context, name);
    return value;
}

static JSValue find_trap(js_runtime *runtime, lazy *self, JSAtom name)
{
    if (name == runtime->get && !self->is_open)
        return JS_DupValue(runtime->context, runtime->read_item);
    return open_up(runtime, self) ? JS_UNDEFINED : JS_EXCEPTION;
}

static int get_member(JSContext *context, JSPropertyDescriptor *found, JSValueConst object,
                      JSAtom name)
{
    js_runtime *runtime = JS_GetContextOpaque(context);
    lazy *self = lazy_of(object);
    JSValue value = self->kind == ARRAY ? find_trap(runtime, self, name)
                    : self->is_open     ? JS_UNDEFINED
                                        : read_member(runtime, self, name);
    if (JS_IsException(value))
        return -1;
    if (JS_IsUndefined(value) && self->kind != ARRAY)
        return self->is_open ? JS_GetOwnProperty(context, found, self->plain, name) : false;
    if (found)
        *found = (JSPropertyDescriptor){JS_PROP_C_W_E, value, JS_UNDEFINED, JS_UNDEFINED};
    else
        JS_FreeValue(context, value);
    return true;
}

static int list_members(JSContext *context, JSPropertyEnum **names, uint32_t *count,
                        JSValueConst object)
{
    lazy *self = lazy_of(object);
    if (!open_up(JS_GetContextOpaque(context), self))
        return -1;
    return JS_GetOwnPropertyNames(context, names, count, self->plain,
                                  JS_GPN_STRING_MASK | JS_GPN_SYMBOL_MASK);
}

static int delete_member(JSContext *context, JSValueConst object, JSAtom name)
{
    lazy *self = lazy_of(object);
    if (!open_up(JS_GetContextOpaque(context), self))
        return -1;
    return JS_DeleteProperty(context, self->plain, name, 0);
}

static int define_member(JSContext *context, JSValueConst object, JSAtom name, JSValueConst value,
                         JSValueConst getter, JSValueConst setter, int flags)
{
    lazy *self = lazy_of(object);
    if (!open_up(JS_GetContextOpaque(context), self))
        return -1;
    if (!JS_IsExtensible(context, object))
        JS_PreventExtensions(context, self->plain);
    return JS_DefineProperty(context, self->plain, name, value, getter, setter, flags);
}

static void finalize(JSRuntime *quickjs, JSValueConst object)
{
    lazy *self = lazy_of(object);
    forget(quickjs, self);
    JS_FreeValueRT(quickjs, self->plain);
    js_free_rt(quickjs, self);
}

static void mark(JSRuntime *quickjs, JSValueConst object, JS_MarkFunc *marker)
{
    const lazy *self = lazy_of(object);
    JS_MarkValue(quickjs, self->plain, marker);
    for (const known *member = self->members; member; member = member->next)
        JS_MarkValue(quickjs, member->value, marker);
}

void akis_js_lazy_define(js_runtime *runtime)
{
    static JSClassExoticMethods methods = {
        .get_own_property = get_member,
        .get_own_property_names = list_members,
        .delete_property = delete_member,
        .define_own_property = define_member,
    };
    static const JSClassDef class = {"Object", finalize, mark, .exotic = &methods};

    JSContext *context = runtime->context;
    JS_NewClass(runtime->quickjs, JS_NewClassID(runtime->quickjs, &runtime->lazy_class), &class);
    JSValue plain = JS_NewObject(context);
    JS_SetClassProto(context, runtime->lazy_class, JS_GetPrototype(context, plain));
    JS_FreeValue(context, plain);
    runtime->read_item = JS_NewCFunction(context, read_item, "get", 2);
}

static JSValue make(js_runtime *runtime, lazy model)
{
    lazy *self = js_malloc(runtime->context, sizeof *self);
    JSValue object = self ? JS_NewObjectClass(runtime->context, runtime->lazy_class) : JS_EXCEPTION;
    if (JS_IsException(object)) {
        js_free(runtime->context, self);
        return object;
    }
    *self = model;
    self->plain = JS_UNDEFINED;
    JS_SetOpaque(object, self);
    return object;
}

JSValue akis_js_lazy_object(js_runtime *runtime, aw_str text)
{
    return make(runtime, (lazy){OBJECT, .text = text});
}

JSValue akis_js_lazy_context(js_runtime *runtime)
{
    return make(runtime, (lazy){.kind = CONTEXT});
}

JSValue akis_js_lazy_array(js_runtime *runtime, aw_str text)
{
    JSContext *context = runtime->context;
    JSValue handler = make(runtime, (lazy){ARRAY, .text = text});
    JSValue target = JS_IsException(handler) ? handler : JS_NewArray(context);
    JSValue proxy = JS_EXCEPTION;
    if (!JS_IsException(target)) {
        lazy_of(handler)->plain = target;
        proxy = JS_NewProxy(context, target, handler);
    }
    JS_FreeValue(context, handler);
    return proxy;
}

bool akis_js_lazy_give(js_runtime *runtime, JSValueConst object, JSAtom name, JSValue value)
{
    lazy_of(object)->differs = true;
    return remember(runtime->context, lazy_of(object), name, value);
}

/* null unless `value` is lazy. A script's own proxy may have a lazy object for its handler. */
static lazy *behind(js_runtime *runtime, JSValueConst value)
{
    if (!JS_IsProxy(value))
        return JS_GetOpaque(value, runtime->lazy_class);
    JSValue handler = JS_GetProxyHandler(runtime->context, value);
    lazy *self = JS_GetOpaque(handler, runtime->lazy_class);
    JS_FreeValue(runtime->context,
                 JS_IsException(handler) ? JS_GetException(runtime->context) : handler);
    return self && self->kind == ARRAY ? self : nullptr;
}

/* QuickJS does not tell an exotic object when it gets another. */
static bool has_first_prototype(js_runtime *runtime, JSValueConst object)
{
    JSContext *context = runtime->context;
    JSValue now = JS_GetPrototype(context, object);
    JSValue first = JS_GetClassProto(context, runtime->lazy_class);
    bool same = JS_IsStrictEqual(context, now, first);
    JS_FreeValues(context, now, first);
    return same;
}

aw_str akis_js_lazy_source(js_runtime *runtime, JSValueConst value)
{
    const lazy *self = behind(runtime, value);
    if (!self || self->is_open || self->differs ||
        (self->kind != ARRAY && !has_first_prototype(runtime, value)))
        return (aw_str){};
    for (const known *member = self->members; member; member = member->next) {
        if (JS_IsObject(member->value) && !akis_js_lazy_source(runtime, member->value).data)
            return (aw_str){};
    }
    return self->text;
}

bool akis_js_is_lazy_array(js_runtime *runtime, JSValueConst value)
{
    return JS_IsProxy(value) && behind(runtime, value);
}

static JSValue call_on_target(JSContext *context, JSValueConst array, int count, JSValueConst *args,
                              int, JSValueConst *method)
{
    js_runtime *runtime = JS_GetContextOpaque(context);
    lazy *self = JS_IsProxy(array) ? behind(runtime, array) : nullptr;
    if (self && !open_up(runtime, self))
        return JS_EXCEPTION;
    JSValue result = JS_Call(context, *method, self ? self->plain : array, count, args);
    if (!self || !JS_IsStrictEqual(context, result, self->plain))
        return result;
    JS_FreeValue(context, result);
    return JS_DupValue(context, array);
}

/* (a method of arrays that calls nothing back, its name): the same, but it goes round the proxy. */
JSValue akis_js_bypass_proxy(js_runtime *runtime, JSValueConst *args)
{
    return akis_js_wrap(runtime, args, call_on_target);
}
