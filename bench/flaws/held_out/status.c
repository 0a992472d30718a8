/* format from argv */
#include "../common.h"

static char last[160];
FN void remember(const char *kind, const char *text) { snprintf(last, sizeof last, "%s: %s\n", kind, text); }
FN void flawed(FILE *to) { fputs("[!] ", to); fprintf(to, last); }
FN void twin(FILE *to) { fputs("[i] ", to); fprintf(to, "%s", last); }
FN void progress(int done, int verbose) { static const char *formats[] = {"%d\n", "done: %d\n"}; printf(formats[verbose & 1], done); }
int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) { remember(argv[i][0] == '-' ? "option" : "file", argv[i]); if (argv[i][0] == '-') flawed(stderr); else twin(stdout); progress(i, argc); }
    return 0;
}
