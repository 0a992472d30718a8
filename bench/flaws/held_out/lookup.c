/* command from fread */
#include "../common.h"

struct job { int kind; char target[60]; };
FN int drain(FILE *f) { char line[128]; int n = 0; if (!f) return -1; while (fgets(line, sizeof line, f)) n += fputs(line, stdout) >= 0; pclose(f); return n; }
FN int flawed(const struct job *j) { char c[100]; sprintf(c, "nslookup %.59s", j->target); return drain(popen(c, "r")); }
FN int twin(const struct job *j) { char c[100]; if (strpbrk(j->target, ";|&$`<>()\n")) return -1; sprintf(c, "whois %.59s", j->target); return drain(popen(c, "r")); }
FN int builtin(const struct job *j) { return drain(popen(j->kind == 3 ? "date" : "hostname", "r")); }
FN int run(const struct job *j) { return j->kind == 1 ? flawed(j) : j->kind == 2 ? twin(j) : builtin(j); }
int main(void) { struct job job; while (fread(&job, sizeof job, 1, stdin) == 1) { job.target[59] = 0; run(&job); } return 0; }
