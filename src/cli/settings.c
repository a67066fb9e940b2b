#include "cli/settings.h"

#include "base/secrets.h"
#include "base/text.h"
#include "json/write.h"

#include <aw/file.h>

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

enum { MAX_SECRET_BYTES = 1 << 20 };

static int put_config(aw_buf *out, const akis_strings *pairs, aw_error *err)
{
    for (size_t i = 0; i < pairs->count; i++) {
        aw_str value = aw_str_of(pairs->items[i]), key;
        aw_str_next(&value, '=', &key);
        if (!key.size || !value.data)
            return aw_fail(err, AW_INVALID, "--set takes KEY=VALUE, not \"%s\"", pairs->items[i]);
        akis_put_name(out, key);
        akis_put_str(out, nullptr, value);
    }
    return AW_OK;
}

static int put_secret(aw_buf *out, const char *folder, const char *name, aw_error *err)
{
    char *path = aw_format("%s/%s", folder, name);
    struct stat status;
    aw_buf bytes = {};
    aw_str text;
    int rc = AW_OK;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        goto out;
    rc = aw_file_read_blocking(path, MAX_SECRET_BYTES, &bytes, err)
             ?: akis_text_of_bytes(aw_buf_str(&bytes), &text, err);
    if (rc != AW_OK) {
        aw_error_wrap(err, "cannot read the secret %s", path);
        goto out;
    }
    /* Editors and `echo` end a file with a line break, which is no part of a password. */
    while (text.size && (text.data[text.size - 1] == '\n' || text.data[text.size - 1] == '\r'))
        text.size--;
    akis_put_name(out, aw_str_of(name));
    akis_put_str(out, nullptr, text);

out:
    aw_buf_free(&bytes);
    free(path);
    return rc;
}

static int put_secrets(aw_buf *out, const char *folder, aw_error *err)
{
    DIR *dir = opendir(folder);
    if (!dir)
        return aw_fail(err, AW_IO, "cannot read the secrets folder %s: %s", folder,
                       strerror(errno));
    int rc = AW_OK;
    for (const struct dirent *entry; rc == AW_OK && (entry = readdir(dir));) {
        if (entry->d_name[0] != '.')
            rc = put_secret(out, folder, entry->d_name, err);
    }
    closedir(dir);
    return rc;
}

/* Going through the parser makes the last of two values for one key the only one. */
static akis_doc *finish(aw_buf *object)
{
    akis_doc *doc = nullptr;
    akis_end_object(object);
    akis_doc_parse(aw_buf_str(object), 1, &doc, nullptr);
    aw_buf_free(object);
    return doc;
}

int akis_settings_load(const akis_options *options, akis_settings *settings, aw_error *err)
{
    aw_buf config = {}, secrets = {};
    akis_begin_object(&config, nullptr);
    akis_begin_object(&secrets, nullptr);
    int rc = put_config(&config, &options->settings, err);
    if (rc == AW_OK && options->secrets)
        rc = put_secrets(&secrets, options->secrets, err);
    *settings = (akis_settings){.config = finish(&config), .secrets = finish(&secrets)};
    AKIS_JSON_EACH_MEMBER(name, value, akis_doc_root(settings->secrets)) {
        akis_hide_secret(akis_value_str(value));
    }
    return rc;
}

void akis_settings_free(akis_settings *settings)
{
    akis_forget_secrets();
    akis_doc_unref(settings->config);
    akis_doc_unref(settings->secrets);
}
