#include "model/version.h"

#include <aw/memory.h>

enum { MAX_VERSION_BYTES = 180 };

typedef struct {
    aw_str core, prerelease, package, name; /* The last three may be absent. */
} parts;

static parts split(const char *version)
{
    parts p = {.name = aw_str_of(version)};
    aw_str_next(&p.name, '+', &p.prerelease);
    const char *mark = memmem(p.prerelease.data, p.prerelease.size, "-pkg.", 5);
    if (mark) {
        size_t before = (size_t)(mark - p.prerelease.data);
        p.package = (aw_str){mark + 5, p.prerelease.size - before - 5};
        p.prerelease.size = before;
    }
    aw_str_next(&p.prerelease, '-', &p.core);
    return p;
}

/* How many dot-separated numbers `text` consists of, or 0 if it is anything else. */
static size_t count_numbers(aw_str text)
{
    size_t count = 0;
    for (aw_str part; aw_str_next(&text, '.', &part); count++) {
        if (!aw_str_to_int(part, &(int64_t){}))
            return 0;
    }
    return count;
}

bool akis_version_is_valid(const char *version)
{
    static const char allowed[] =
        "0123456789.-+abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t size = strlen(version);
    parts p = split(version);
    return size <= MAX_VERSION_BYTES && strspn(version, allowed) == size &&
           count_numbers(p.core) == 3 && (!p.package.data || count_numbers(p.package) == 3) &&
           (!p.prerelease.data || p.prerelease.size) && (!p.name.data || p.name.size);
}

/* SemVer's rule: numbers by value and below words, words by their bytes. */
static int compare_identifiers(aw_str a, aw_str b)
{
    int64_t x, y;
    bool a_numeric = aw_str_to_int(a, &x), b_numeric = aw_str_to_int(b, &y);
    if (a_numeric || b_numeric)
        return a_numeric && b_numeric ? (x > y) - (x < y) : b_numeric - a_numeric;
    return memcmp(a.data, b.data, a.size < b.size ? a.size : b.size)
               ?: (a.size > b.size) - (a.size < b.size);
}

/* With `b_is_prefix`, `a` may go on where `b` ends. */
static int compare_lists(aw_str a, aw_str b, bool b_is_prefix)
{
    for (;;) {
        aw_str x, y;
        bool more_a = aw_str_next(&a, '.', &x), more_b = aw_str_next(&b, '.', &y);
        if (!more_a || !more_b)
            return b_is_prefix && !more_b ? 0 : more_a - more_b;
        int order = compare_identifiers(x, y);
        if (order)
            return order;
    }
}

static int compare_artifacts(const parts *a, const parts *b)
{
    int released = !a->prerelease.data - !b->prerelease.data;
    return compare_lists(a->core, b->core, false)
               ?: released ?: compare_lists(a->prerelease, b->prerelease, false);
}

int akis_version_compare(const char *a, const char *b)
{
    parts x = split(a), y = split(b);
    return compare_artifacts(&x, &y) ?: compare_lists(x.package, y.package, false);
}

bool akis_version_matches(const char *version, const char *wanted)
{
    if (!wanted || !*wanted || aw_str_is(aw_str_of(wanted), "latest"))
        return true;
    parts have = split(version), want = split(wanted);
    size_t numbers = count_numbers(aw_str_of(wanted));
    if (numbers == 1 || numbers == 2)
        return compare_lists(have.core, want.core, true) == 0;
    return compare_artifacts(&have, &want) == 0 &&
           (!want.package.data || compare_lists(have.package, want.package, false) == 0);
}
