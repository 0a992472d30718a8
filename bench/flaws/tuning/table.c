/* allocation from scanf */
#include "../common.h"

struct item { int key, value, next; };
FN int number(void) { int n = 0; return scanf("%d", &n) == 1 ? n : 0; }
FN void *grab(unsigned size) { void *p = malloc(size); if (!p) exit(1); return p; }
FN struct item *flawed(unsigned n) { struct item *t = grab(n * sizeof *t); for (unsigned i = 0; i < n; i++) t[i].key = number(); return t; }
FN struct item *twin(unsigned n) { if (n > UINT32_MAX / sizeof(struct item)) return 0; struct item *t = grab(n * sizeof *t); for (unsigned i = 0; i < n; i++) t[i].key = number(); return t; }
FN int *zeros(unsigned n) { int *t = calloc(n, sizeof *t); for (unsigned i = 0; t && i < n; i++) t[i] = number(); return t; }
FN int mean(int n) { int s = 0; for (int i = 0; i < n; i++) s += number(); return n > 0 ? s / n : 0; }
int main(void) { free(flawed(number())); free(twin(number())); free(zeros(number())); return mean(number()); }
