#include "cli/serve.h"

enum { EXIT_USAGE = 2 };

static void print_usage(FILE *out)
{
    fputs("usage: akis serve [DIR...] [FLAG...]\n"
          "       akis --version\n\n"
          "Runs the workflows that are defined below each DIR (default: the current folder).\n"
          "Each flag has a variable too: --max-body is AKIS_MAX_BODY.\n\n",
          out);
    akis_options_print(out);
}

static int serve_command(char **args)
{
    akis_options options = {};
    aw_error err;
    int status = EXIT_SUCCESS;
    if (akis_options_parse(&options, args, &err) != AW_OK)
        status = EXIT_USAGE;
    else if (options.help)
        print_usage(stdout);
    else if (akis_serve(&options, &err) != AW_OK)
        status = EXIT_FAILURE;
    if (status != EXIT_SUCCESS)
        fprintf(stderr, "akis: %s\n", err.message);
    akis_options_free(&options);
    return status;
}

int main(int argc, char **argv)
{
    const char *command = argc > 1 ? argv[1] : "";
    if (strcmp(command, "serve") == 0)
        return serve_command(argv + 2);
    if (strcmp(command, "--version") == 0)
        return puts("akis " AKIS_VERSION) < 0;
    if (strcmp(command, "--help") == 0 || strcmp(command, "-h") == 0 ||
        strcmp(command, "help") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (*command)
        fprintf(stderr, "akis: there is no command \"%s\"\n", command);
    print_usage(stderr);
    return EXIT_USAGE;
}
