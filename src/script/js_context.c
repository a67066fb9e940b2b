/* The `context` argument. It acts as a plain object, but each member is built when first touched,
 * because most scripts use one or two. */
#include "script/js.h"

typedef struct {
    JSValue members; /* A plain object, to which every operation is passed on. */
    bool built[AKIS_CONTEXT_MEMBER_COUNT];
} lazy_object;

static lazy_object *lazy_of(JSValueConst object)
{
    return JS_GetAnyOpaque(object, &(JSClassID){0});
}

static bool build(js_runtime *runtime, lazy_object *lazy, size_t member)
{
    if (lazy->built[member])
        return true;
    akis_js_return_to_loop(runtime);
    akis_js_end_turn(runtime);
    akis_doc *doc = runtime->call->show(runtime->call->arg, (akis_context_member)member);
    akis_js_resume(runtime);
    if (akis_doc_size(doc) > JS_HEAVY_BYTES)
        akis_js_leave_loop(runtime);
    akis_doc_replace(&runtime->members_shown[member], doc);
    JSValue value = akis_js_from_json(runtime, akis_doc_root(doc));
    if (!JS_IsException(value) &&
        !akis_js_add_methods(runtime, (akis_context_member)member, value)) {
        JS_FreeValue(runtime->context, value);
        return false;
    }
    lazy->built[member] =
        !JS_IsException(value) &&
        JS_DefinePropertyValue(runtime->context, lazy->members, runtime->members[member], value,
                               JS_PROP_C_W_E) >= 0;
    return lazy->built[member];
}

/* Builds the member called `name`, or all of them for JS_ATOM_NULL. False if that threw. */
static bool prepare(JSContext *context, JSValueConst object, JSAtom name)
{
    js_runtime *runtime = JS_GetContextOpaque(context);
    for (size_t i = 0; i < AKIS_CONTEXT_MEMBER_COUNT; i++) {
        if ((name == runtime->members[i] || name == JS_ATOM_NULL) &&
            !build(runtime, lazy_of(object), i))
            return false;
    }
    return true;
}

static int get_member(JSContext *context, JSPropertyDescriptor *found, JSValueConst object,
                      JSAtom name)
{
    if (!prepare(context, object, name))
        return -1;
    return JS_GetOwnProperty(context, found, lazy_of(object)->members, name);
}

static int list_members(JSContext *context, JSPropertyEnum **names, uint32_t *count,
                        JSValueConst object)
{
    if (!prepare(context, object, JS_ATOM_NULL))
        return -1;
    return JS_GetOwnPropertyNames(context, names, count, lazy_of(object)->members,
                                  JS_GPN_STRING_MASK | JS_GPN_SYMBOL_MASK);
}

static int delete_member(JSContext *context, JSValueConst object, JSAtom name)
{
    if (!prepare(context, object, name))
        return -1;
    return JS_DeleteProperty(context, lazy_of(object)->members, name, 0);
}

static int define_member(JSContext *context, JSValueConst object, JSAtom name, JSValueConst value,
                         JSValueConst getter, JSValueConst setter, int flags)
{
    if (!prepare(context, object, name))
        return -1;
    return JS_DefineProperty(context, lazy_of(object)->members, name, value, getter, setter, flags);
}

static void finalize(JSRuntime *quickjs, JSValueConst object)
{
    lazy_object *lazy = lazy_of(object);
    JS_FreeValueRT(quickjs, lazy->members);
    free(lazy);
}

static void mark(JSRuntime *quickjs, JSValueConst object, JS_MarkFunc *marker)
{
    JS_MarkValue(quickjs, lazy_of(object)->members, marker);
}

void akis_js_context_define(js_runtime *runtime)
{
    static JSClassExoticMethods methods = {
        .get_own_property = get_member,
        .get_own_property_names = list_members,
        .delete_property = delete_member,
        .define_own_property = define_member,
    };
    static const JSClassDef class = {"Context", finalize, mark, .exotic = &methods};

    JSContext *context = runtime->context;
    JS_NewClass(runtime->quickjs, JS_NewClassID(runtime->quickjs, &runtime->context_class), &class);
    JSValue plain = JS_NewObject(context);
    JS_SetClassProto(context, runtime->context_class, JS_GetPrototype(context, plain));
    JS_FreeValue(context, plain);
#define X(member, name) runtime->members[member] = JS_NewAtom(context, name);
    AKIS_CONTEXT_MEMBERS(X)
#undef X
}

JSValue akis_js_context_new(js_runtime *runtime)
{
    JSValue members = JS_NewObject(runtime->context);
    if (JS_IsException(members))
        return members;
    JSValue object = JS_NewObjectClass(runtime->context, runtime->context_class);
    if (JS_IsException(object)) {
        JS_FreeValue(runtime->context, members);
        return object;
    }
    lazy_object *lazy = aw_alloc(sizeof *lazy);
    lazy->members = members;
    JS_SetOpaque(object, lazy);
    return object;
}
