/* command from fgets */
#include "../common.h"

static struct { char *directory; int level; } config;
FN void run(const char *command) { if (system(command)) puts("failed"); }
FN void load(void) { char line[120]; while (fgets(line, sizeof line, stdin)) { if (!strncmp(line, "dir=", 4)) config.directory = strdup(line + 4); else config.level = atoi(line); } }
FN void flawed(void) { char c[256] = "tar cf x"; strncat(c, config.directory, 200); run(c); }
FN void twin(void) {
    char c[256] = "du -s "; size_t n = strlen(c);
    for (const char *p = config.directory; *p && n < 200; p++) if ((*p >= 'a' && *p <= 'z') || *p == '/') c[n++] = *p;
    c[n] = 0; run(c);
}
FN void compress(void) { static const char *tools[] = {"gzip x", "xz x", "bzip2 x"}; run(tools[(unsigned)config.level % 3]); }
int main(void) { load(); if (!config.directory) return 1; run("sync"); flawed(); twin(); compress(); return 0; }
