/* overflow from argv */
#include "../common.h"

FN void flawed(const char *name) { char b[32]; strcpy(b, name); printf("hello %s\n", b); }
FN void twin(const char *name) { char b[32]; if (strlen(name) >= sizeof b) return; strcpy(b, name); printf("bye %s\n", b); }
FN void banner(const char *title) { char b[64]; strcpy(b, title); strcat(b, " ready"); puts(b); }
FN void version(int n) { char b[32]; sprintf(b, "version %d", n); puts(b); }
FN void clear(void) { system("clear"); }
FN void greet(const char *name, int leaving) { if (leaving) twin(name); else flawed(name); }
int main(int argc, char **argv) {
    banner("greeter"); banner("console"); version(argc);
    if (argc < 2) { clear(); return 1; }
    greet(argv[1], argc > 2);
    return 0;
}
