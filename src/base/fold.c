#include "base/fold.h"

#include "base/text.h"

#include <locale.h>
#include <pthread.h>
#include <wctype.h>

static locale_t unicode;

static void load_unicode()
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
}

static wint_t decode(aw_str sequence)
{
    wint_t letter = (unsigned char)*sequence.data & (0x7fU >> sequence.size);
    for (size_t i = 1; i < sequence.size; i++)
        letter = letter << 6 | ((unsigned char)sequence.data[i] & 0x3fU);
    return letter;
}

static void encode(aw_buf *out, wint_t letter)
{
    unsigned more = (unsigned)(letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000);
    aw_buf_add_char(out, (char)(more ? 0xff80U >> more | letter >> 6 * more : letter));
    while (more--)
        aw_buf_add_char(out, (char)(0x80 | (letter >> 6 * more & 0x3f)));
}

void akis_fold(aw_buf *folded, aw_str text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_unicode);
    for (size_t at = 0, size; at < text.size; at += size) {
        aw_str rest = {text.data + at, text.size - at};
        size = 1;
        if ((unsigned char)*rest.data < 0x80)
            aw_buf_add_char(folded, aw_lower(*rest.data));
        else if (akis_utf8_sequence(rest, &size) && unicode) /* Upper first: σ and ς share Σ. */
            encode(folded,
                   towlower_l(towupper_l(decode((aw_str){rest.data, size}), unicode), unicode));
        else
            aw_buf_add(folded, (aw_str){rest.data, size});
    }
}
