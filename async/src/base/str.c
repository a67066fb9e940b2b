#include <aw/memory.h>

bool aw_str_is(aw_str str, const char *word)
{
    for (size_t i = 0; i < str.size; i++) {
        if (!word[i] || aw_lower(str.data[i]) != aw_lower(word[i]))
            return false;
    }
    return str.data && !word[str.size];
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

aw_str aw_str_trim(aw_str str)
{
    while (str.size && is_blank(str.data[0]))
        str = (aw_str){str.data + 1, str.size - 1};
    while (str.size && is_blank(str.data[str.size - 1]))
        str.size--;
    return str;
}

bool aw_str_next(aw_str *rest, char separator, aw_str *part)
{
    if (!rest->data)
        return false;
    const char *found = memchr(rest->data, separator, rest->size);
    *part = (aw_str){rest->data, found ? (size_t)(found - rest->data) : rest->size};
    *rest = found ? (aw_str){found + 1, rest->size - part->size - 1} : (aw_str){};
    return true;
}

bool aw_str_to_int(aw_str str, int64_t *value)
{
    int64_t sum = 0;
    for (size_t i = 0; i < str.size; i++) {
        int digit = str.data[i] - '0';
        if (digit < 0 || digit > 9)
            return false;
        sum = sum > (INT64_MAX - digit) / 10 ? INT64_MAX : sum * 10 + digit;
    }
    if (str.size)
        *value = sum;
    return str.size > 0;
}
