#include "base/language.h"

enum { MAX_WISHES = 16, FULL_WEIGHT = 1000 };

static aw_str primary(aw_str language)
{
    aw_str part = {};
    aw_str_next(&language, '-', &part);
    return part;
}

static bool same(aw_str a, aw_str b)
{
    size_t alike = 0;
    while (a.size == b.size && alike < a.size && aw_lower(a.data[alike]) == aw_lower(b.data[alike]))
        alike++;
    return alike && alike == a.size;
}

/* Of "q=0.8", in thousandths. */
static int weight_of(aw_str parameter)
{
    parameter = aw_str_trim(parameter);
    if (parameter.size < 3 || !aw_str_is((aw_str){parameter.data, 3}, "q=0"))
        return FULL_WEIGHT;
    int weight = 0;
    for (size_t at = strlen("q=0."); at < strlen("q=0.000"); at++) {
        int digit = at < parameter.size ? parameter.data[at] - '0' : 0;
        weight = weight * 10 + (digit >= 0 && digit <= 9 ? digit : 0);
    }
    return weight;
}

int akis_language_fit(aw_str accepted, aw_str language)
{
    int best = same(primary(language), AW_STR("en"));
    aw_str rest, wish;
    for (int left = MAX_WISHES; left && aw_str_next(&accepted, ',', &rest); left--) {
        aw_str_next(&rest, ';', &wish);
        wish = aw_str_trim(wish);
        int weight = weight_of(rest);
        int fit = 2 * (weight * MAX_WISHES + left) + same(wish, language);
        if (weight && fit > best && same(primary(wish), primary(language)))
            best = fit;
    }
    return best;
}
