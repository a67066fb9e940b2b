/* A script is the path of a file, or vNext's descriptor; a rule may also be an expression. */
#include "base/text.h"
#include "model/builder.h"

bool akis_is_script_path(akis_node node)
{
    return akis_is_javascript(yyjson_get_str(node.value));
}

typedef struct {
    const char *path;
    akis_id digest;
} imported_file;

/* A script with the same text is another program if a file that it imports differs. */
typedef struct {
    akis_program *program;
    imported_file *imports;
    size_t import_count;
    akis_builder *builder; /* While it is being compiled. */
} script;

static void release_script(void *arg)
{
    script *s = arg;
    if (s->program)
        s->program->host->free_program(s->program);
    for (size_t i = 0; i < s->import_count; i++)
        free((char *)s->imports[i].path);
    free(s->imports);
    free(s);
}

static int read_import(void *arg, const char *path, aw_str *text, aw_error *err)
{
    script *s = arg;
    int rc = akis_builder_read(s->builder, path, text, err);
    if (rc == AW_OK)
        *AW_PUSH(s->imports, s->import_count) =
            (imported_file){aw_strdup(path), AKIS_DIGEST(*text)};
    return rc;
}

/* Reading them also puts them into the bundle, in the order in which compiling would. */
static bool has_same_imports(akis_builder *b, const script *s)
{
    for (const imported_file *file = s->imports; file < s->imports + s->import_count; file++) {
        aw_str text;
        if (akis_builder_read(b, file->path, &text, &(aw_error){}) != AW_OK)
            return false;
        akis_id digest = AKIS_DIGEST(text);
        if (akis_id_compare(&digest, &file->digest) != 0)
            return false;
    }
    return true;
}

static int obtain(akis_builder *b, akis_source source, akis_program **program, aw_error *err)
{
    akis_id digest = AKIS_DIGEST(source.is_expression ? AW_STR("expression") : AW_STR("script"),
                                 aw_str_of(source.path), source.text);
    script *s = akis_commons_find(b, &digest);
    if (s && has_same_imports(b, s)) {
        akis_commons_join(b, &digest);
        *program = s->program;
        return AW_OK;
    }
    source.read = read_import;
    source.arg = s = aw_alloc(sizeof *s);
    s->builder = b;
    int rc = b->sources->scripts->compile(b->sources->scripts, &source, &s->program, err);
    *program = s->program;
    if (rc == AW_OK)
        akis_commons_add(b, &digest, release_script, s);
    else
        release_script(s);
    return rc;
}

static akis_program *compile(akis_builder *b, akis_node node, akis_source source)
{
    if (!source.path)
        source.path = aw_arena_printf(&b->reader.scratch, "%s#%s", b->component->path, node.path);

    akis_program *program;
    aw_error err;
    if (obtain(b, source, &program, &err) != AW_OK) {
        bool is_c_sharp =
            memmem(source.text.data, source.text.size, "public class ", strlen("public class "));
        akis_fault(node, "%s", is_c_sharp ? "C# scripts are not supported" : err.message);
    }
    if (program && program->misspelt)
        akis_note(node, AKIS_WARNING, "the export \"%s\" is never called; did you mean \"%.*s\"?",
                  program->misspelt,
                  AW_STR_ARG(akis_nearest_word(AKIS_HANDLERS, aw_str_of(program->misspelt))));
    return program;
}

/* False if there is no such file and `optional`. Else `*program` is set or a fault is reported. */
static bool compile_file(akis_builder *b, akis_node node, const char *location, bool optional,
                         akis_program **program)
{
    char *found = akis_path_beside(b->component->path, location);
    const char *path = aw_arena_dup(&b->reader.scratch, aw_str_of(found));
    free(found);
    *program = aw_map_get(&b->compiled, aw_str_of(path));
    if (*program)
        return true;

    aw_str text;
    aw_error err;
    int rc = *path ? akis_builder_read(b, path, &text, &err)
                   : aw_fail(&err, AW_NOT_FOUND, "it is outside the project's folder");
    if (rc == AW_NOT_FOUND && optional)
        return false;
    if (rc != AW_OK)
        akis_fault(node, "cannot read \"%s\": %s", location, err.message);
    else if ((*program = compile(b, node, (akis_source){.path = path, .text = text})))
        aw_map_put(&b->compiled, aw_str_of(path), *program);
    return true;
}

static akis_program *compile_code(akis_builder *b, akis_node descriptor, akis_node code)
{
    enum { B64, NAT, REF };
    akis_node encoding = akis_member(descriptor, "encoding");
    int how = akis_node_enum(encoding, "B64 NAT REF", B64);
    if (how == REF) {
        akis_fault(encoding, "references to sys-mappings (REF) are not supported");
        return nullptr;
    }
    if (!akis_node_string(code))
        return nullptr;

    aw_str text = akis_value_str(code.value);
    aw_buf decoded = {};
    akis_program *program = nullptr;
    if (how == B64 && !akis_base64_decode(text, &decoded))
        akis_fault(code, "is not Base64; for plain text add \"encoding\": \"NAT\"");
    else
        program =
            compile(b, descriptor, (akis_source){.text = how == B64 ? aw_buf_str(&decoded) : text});
    aw_buf_free(&decoded);
    return program;
}

static akis_program *build_descriptor(akis_builder *b, akis_node node)
{
    enum { LOCAL, GLOBAL };
    akis_check_members(node, "location code encoding type", "scripts");
    if (akis_node_word(akis_member(node, "type"), "L G", LOCAL) == GLOBAL)
        return nullptr;

    const char *location = akis_node_string(akis_member(node, "location")) ?: "";
    akis_node code = akis_member(node, "code");
    bool has_code = code.value && (!yyjson_is_str(code.value) ||
                                   aw_str_trim(akis_value_str(code.value)).size > 0);
    akis_program *program = nullptr;
    if (!code.value && !akis_member(node, "location").value)
        akis_fault(node, "must have \"code\" or a \"location\"");
    else if (akis_ends_with(location, ".csx") || akis_ends_with(location, ".cs"))
        akis_fault(node, "C# scripts are not supported");
    else if (aw_str_is(aw_str_of(location), "dynamicExpresso"))
        akis_fault(node, "dynamicExpresso expressions are not supported");
    else if (akis_is_javascript(location) && compile_file(b, node, location, has_code, &program))
        return program;
    else if (has_code)
        program = compile_code(b, node, code);
    else if (*location && !aw_str_is(aw_str_of(location), "inline"))
        akis_fault(node, "has no code, and \"%s\" is not a .js file", location);
    return program;
}

akis_program *akis_build_any_script(akis_builder *b, akis_node node)
{
    akis_program *program = nullptr;
    if (akis_is_script_path(node))
        compile_file(b, node, yyjson_get_str(node.value), false, &program);
    else if (yyjson_is_obj(node.value))
        program = build_descriptor(b, node);
    else if (node.value)
        akis_fault(node, "must be the path of a .js file, or an object with \"code\"");
    return program;
}

akis_program *akis_build_script(akis_builder *b, akis_node node, akis_handler needed)
{
    akis_program *program = akis_build_any_script(b, node);
    if (program && !program->exports[needed])
        akis_fault(node, "the script must export %.*s",
                   AW_STR_ARG(akis_word_at(AKIS_HANDLERS, needed)));
    return program;
}

akis_program *akis_build_rule(akis_builder *b, akis_node node)
{
    if (yyjson_is_str(node.value) && !akis_is_script_path(node))
        return compile(b, node,
                       (akis_source){.text = akis_value_str(node.value), .is_expression = true});
    if (node.value && !yyjson_is_str(node.value) && !yyjson_is_obj(node.value)) {
        akis_fault(node, "must be a JavaScript expression in a string, or a script");
        return nullptr;
    }
    size_t faults = b->reader.faults;
    akis_program *program = akis_build_script(b, node, AKIS_HANDLER);
    if (node.value && !program && b->reader.faults == faults)
        akis_note(node, AKIS_WARNING, "holds no script, and so is always true");
    return program;
}

akis_program *akis_build_event(akis_builder *b, akis_node node)
{
    if (!akis_node_is_object(node))
        return nullptr;
    akis_check_members(node, "mapping", "");
    return akis_build_script(b, akis_required(node, "mapping"), AKIS_HANDLER);
}
