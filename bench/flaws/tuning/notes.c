/* lifetime */
#include "../common.h"

static char *note;
FN void create(const char *s) { if (!note) note = strdup(s); }
FN void flawed(void) { if (note) { puts("deleted"); free(note); } }
FN void twin(void) { if (note) { puts("cleared"); free(note); note = NULL; } }
FN void show(void) { if (note) printf("%s\n", note); }
FN void scratch(const char *s) { char *t = strdup(s); if (t) { t[0] = toupper(t[0]); puts(t); } free(t); }
int main(void) {
    char line[80];
    while (fgets(line, sizeof line, stdin)) switch (line[0]) { case 'n': create(line + 1); break; case 'd': flawed(); break; case 'c': twin(); break; case 's': show(); break; default: scratch(line); }
    return 0;
}
