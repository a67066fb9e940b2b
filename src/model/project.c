#include "model/project.h"

#include "base/text.h"

#include <aw/file.h>

#include <aw/map.h>

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

struct akis_project {
    char *root; /* With no symbolic link in it, and a slash last. */
    const akis_limits *limits;
    aw_map files;
};

typedef struct {
    char *path;
    aw_buf text;
    aw_error failure;
} cached_file;

static void fill(const akis_project *project, cached_file *file)
{
    char *joined = aw_format("%s%s", project->root, file->path);
    char *real = realpath(joined, nullptr);
    if (real && strncmp(real, project->root, strlen(project->root)) != 0)
        aw_error_set(&file->failure, AW_INVALID, "it links to outside the project's folder");
    else
        aw_file_read_blocking(joined, (size_t)project->limits->body_bytes, &file->text,
                              &file->failure);
    free(joined);
    free(real);
}

int akis_project_read(akis_project *project, const char *path, aw_str *text, aw_error *err)
{
    cached_file *file = aw_map_get(&project->files, aw_str_of(path));
    if (!file) {
        file = aw_alloc(sizeof *file);
        file->path = aw_strdup(path);
        fill(project, file);
        aw_map_put(&project->files, aw_str_of(file->path), file);
    }
    if (file->failure.status != AW_OK)
        return aw_fail(err, file->failure.status, "%s", file->failure.message);
    *text = aw_buf_str(&file->text);
    return AW_OK;
}

/* Other JSON files live in a project too, and are none of our business. */
static bool means_to_be_component(akis_value *top)
{
    aw_str flow = akis_value_str(akis_get_loosely(top, "flow"));
    return (flow.size > 4 && aw_str_is((aw_str){flow.data, 4}, "sys-")) ||
           (!flow.data && akis_get_loosely(akis_get_loosely(top, "attributes"), "states"));
}

static akis_component *load(const akis_project *project, const char *file, const char *path,
                            akis_report *report)
{
    aw_buf bytes = {};
    akis_doc *doc = nullptr;
    akis_component *component = nullptr;
    aw_error err;
    int rc = aw_file_read_blocking(file, (size_t)project->limits->body_bytes, &bytes, &err);
    if (rc == AW_OK)
        rc = akis_doc_parse(aw_buf_str(&bytes), project->limits->nesting, &doc, &err);
    if (rc != AW_OK)
        akis_report_add(report, AKIS_FAULT, file, "", err.message);
    else if (means_to_be_component(akis_doc_root(doc)))
        component = akis_component_new(doc, path, file, report);
    akis_doc_unref(doc);
    aw_buf_free(&bytes);
    return component;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

void akis_each_json_file(const char *folder, void (*visit)(void *arg, const char *file), void *arg,
                         akis_report *report)
{
    FTS *walk = fts_open((char *[]){(char *)folder, nullptr}, FTS_LOGICAL, by_name);
    if (!walk)
        return; /* Whoever opens the folder says what is wrong with it. */
    for (FTSENT *entry; (entry = fts_read(walk));) {
        const char *name = entry->fts_name;
        if (entry->fts_level > 0 && (*name == '.' || strcmp(name, "node_modules") == 0))
            fts_set(walk, entry, FTS_SKIP);
        else if (report && (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR))
            akis_report_add(report, AKIS_FAULT, entry->fts_path, "", strerror(entry->fts_errno));
        else if (entry->fts_info == FTS_F && akis_ends_with(name, ".json"))
            visit(arg, entry->fts_path);
    }
    fts_close(walk);
}

typedef struct {
    akis_project *project;
    const char *folder;
    void (*add)(void *arg, akis_project *project, akis_component *component);
    void *arg;
    akis_report *report;
} opening;

static void add_file(void *arg, const char *file)
{
    const opening *o = arg;
    const char *below = file + strlen(o->folder);
    akis_component *component = load(o->project, file, below + strspn(below, "/"), o->report);
    if (component)
        o->add(o->arg, o->project, component);
}

int akis_project_open(const char *folder, const akis_limits *limits,
                      void (*add)(void *arg, akis_project *project, akis_component *component),
                      void *arg, akis_report *report, akis_project **project, aw_error *err)
{
    struct stat status;
    if (stat(folder, &status) == 0 && !S_ISDIR(status.st_mode))
        return aw_fail(err, AW_INVALID, "%s is a file; give the folder that holds it", folder);
    char *real = realpath(folder, nullptr);
    if (!real)
        return aw_fail(err, AW_IO, "cannot read the folder %s: %s", folder, strerror(errno));
    akis_project *made = *project = aw_alloc(sizeof *made);
    made->root = aw_format("%s%s", real, strcmp(real, "/") ? "/" : "");
    made->limits = limits;
    free(real);
    akis_each_json_file(folder, add_file, &(opening){made, folder, add, arg, report}, report);
    return AW_OK;
}

void akis_project_free(akis_project *project)
{
    if (!project)
        return;
    size_t cursor = 0;
    for (cached_file *file; (file = aw_map_next(&project->files, &cursor));) {
        aw_buf_free(&file->text);
        free(file->path);
        free(file);
    }
    aw_map_free(&project->files);
    free(project->root);
    free(project);
}
