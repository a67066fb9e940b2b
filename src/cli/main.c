#include "cli/serve.h"
#include "cli/store_copy.h"

enum { EXIT_USAGE = 2 };

#define COPY_SYNOPSIS "akis store copy [--data DIR] --store URL\n"

static void print_usage(FILE *out)
{
    fputs("usage: akis serve [DIR...] [FLAG...]\n"
          "       " COPY_SYNOPSIS "       akis --version\n\n"
          "Runs the workflows that are defined below each DIR (default: the current folder).\n"
          "Each flag has a variable too: --max-body is AKIS_MAX_BODY.\n\n",
          out);
    akis_options_print(out);
}

static void print_copy_usage(FILE *out)
{
    fputs("usage: " COPY_SYNOPSIS "\n"
          "Copies all that a data folder holds into PostgreSQL, and verifies it. Stop the server\n"
          "first. The folder is only read, and a copy that was interrupted can be run again.\n"
          "Each flag has a variable too: --store is AKIS_STORE.\n\n"
          "  --data DIR     the folder to copy from (./akis-data)\n"
          "  --store URL    the empty database to copy into: postgres://user@host/database\n",
          out);
}

static const struct command {
    void (*print_usage)(FILE *out);
    int (*run)(const akis_options *options, aw_error *err);
} commands[] = {
    [AKIS_SERVE] = {print_usage, akis_serve},
    [AKIS_COPY_STORE] = {print_copy_usage, akis_copy_store},
};

static int run_command(enum akis_verb verb, char **args)
{
    akis_options options = {.verb = verb};
    aw_error err;
    int status = EXIT_SUCCESS;
    if (akis_options_parse(&options, args, &err) != AW_OK)
        status = EXIT_USAGE;
    else if (options.help)
        commands[verb].print_usage(stdout);
    else if (commands[verb].run(&options, &err) != AW_OK)
        status = EXIT_FAILURE;
    if (status != EXIT_SUCCESS)
        fprintf(stderr, "akis: %s\n", err.message);
    akis_options_free(&options);
    return status;
}

/* For a word that is no command. Only its first letters are quoted, since the rest may be a URL. */
static int explain(const char *lead, const char *word, void (*print)(FILE *out))
{
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print(stdout);
        return EXIT_SUCCESS;
    }
    if (*word)
        fprintf(stderr, "akis: there is no command \"%s%.*s\"\n", lead, (int)strcspn(word, ":="),
                word);
    print(stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    const char *first = argc > 1 ? argv[1] : "", *second = argc > 2 ? argv[2] : "";
    if (strcmp(first, "serve") == 0)
        return run_command(AKIS_SERVE, argv + 2);
    if (strcmp(first, "store") == 0)
        return strcmp(second, "copy") == 0 ? run_command(AKIS_COPY_STORE, argv + 3)
                                           : explain("store ", second, print_copy_usage);
    if (strcmp(first, "--version") == 0)
        return puts("akis " AKIS_VERSION) < 0;
    return explain("", first, print_usage);
}
