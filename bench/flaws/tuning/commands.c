/* overflow from read */
#include "../common.h"

struct request { int id; char *verb, *argument; };
FN int flawed(struct request *r) { char b[80]; sprintf(b, "%d: user %s", r->id, r->argument); return puts(b); }
FN int twin(struct request *r) { char b[80]; sprintf(b, "%d: group %.40s", r->id, r->argument); return puts(b); }
FN int status(struct request *r) { char b[80]; sprintf(b, "%d: %s", r->id, r->id & 1 ? "odd" : "even"); return puts(b); }
FN int echo(struct request *r) { char b[80]; strncpy(b, r->argument, sizeof b - 1); b[79] = 0; return puts(b); }
struct { const char *verb; int (*run)(struct request *); } table[] = {{"USER", flawed}, {"GROUP", twin}, {"STAT", status}, {"ECHO", echo}};
FN struct request *parse(char *line) {
    static int next; struct request *r = calloc(1, sizeof *r); char *space = strchr(line, ' ');
    if (!r || !space) return NULL;
    *space = 0; r->id = next++; r->verb = line; r->argument = space + 1;
    return r;
}
int main(void) {
    char line[600]; int n;
    while ((n = read(0, line, sizeof line - 1)) > 0) {
        line[n] = 0;
        struct request *r = parse(line);
        for (int i = 0; r && i < 4; i++) if (!strcmp(table[i].verb, r->verb)) table[i].run(r);
        free(r);
    }
    return 0;
}
