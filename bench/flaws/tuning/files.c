/* path from fgets */
#include "../common.h"

static char request[200];
FN int show(FILE *f) { int c, n = 0; if (!f) return -1; while ((c = fgetc(f)) != EOF) n += putchar(c) > 0; fclose(f); return n; }
FN int next_request(void) { return fgets(request, sizeof request, stdin) != NULL; }
FN int flawed(void) { char p[256]; snprintf(p, sizeof p, "/srv/www/%s", request + 4); return show(fopen(p, "rb")); }
FN int twin(void) { char p[256]; if (strstr(request + 4, "..")) return -1; snprintf(p, sizeof p, "/srv/doc/%s", request + 4); return show(fopen(p, "rb")); }
FN int motd(void) { return show(fopen("/etc/motd", "r")); }
FN int page(void) { char p[40]; sprintf(p, "/srv/page%u", (unsigned)atoi(request + 4)); return show(fopen(p, "r")); }
int main(void) {
    motd();
    while (next_request()) {
        if (!strncmp(request, "GET ", 4)) flawed();
        else if (!strncmp(request, "DOC ", 4)) twin();
        else page();
    }
    return 0;
}
