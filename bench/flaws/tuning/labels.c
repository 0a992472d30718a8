/* overflow from argv */
#include "../common.h"

FN char *flawed(const char *s) { char *d = malloc(strlen(s)); if (d) strcpy(d, s); return d; }
FN char *twin(const char *s) { char *d = malloc(strlen(s) + 1); if (d) strcpy(d, s); return d; }
FN char *join(const char *a, const char *b) { char *d = malloc(strlen(a) + strlen(b) + 2); if (d) sprintf(d, "%s/%s", a, b); return d; }
FN void show(char *s) { if (s) puts(s); free(s); }
FN void brief(const char *s) { char b[20] = "> "; strncat(b, s, sizeof b - 3); puts(b); }
int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) { show(flawed(argv[i])); show(twin(argv[i])); show(join(argv[0], argv[i])); brief(argv[i]); }
    return 0;
}
