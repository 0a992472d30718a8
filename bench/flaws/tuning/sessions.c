/* lifetime */
#include "../common.h"

struct session { int id; char name[28]; };
FN struct session *open_session(const char *name) { struct session *s = malloc(sizeof *s); if (!s) exit(1); s->id = rand(); snprintf(s->name, sizeof s->name, "%s", name); return s; }
FN int flawed(const char *name) { struct session *s = open_session(name); if (name[0] == '!') { puts("refused"); free(s); } printf("session %d\n", s->id); return 0; }
FN int twin(const char *name) { struct session *s = open_session(name); if (name[0] == '!') { puts("refused"); free(s); return 1; } printf("guest %d\n", s->id); free(s); return 0; }
FN void cycle(const char *name, int n) { while (n--) { struct session *s = open_session(name); puts(s->name); free(s); } }
int main(int argc, char **argv) { if (argc < 2) return 1; cycle(argv[1], argc); return flawed(argv[1]) + twin(argv[1]); }
