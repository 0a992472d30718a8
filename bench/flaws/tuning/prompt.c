/* overflow from scanf */
#include "../common.h"

FN int flawed(void) { char name[40]; printf("name: "); if (scanf("%s", name) != 1) return 0; return puts(name); }
FN int twin(void) { char city[40]; printf("city: "); if (scanf("%39s", city) != 1) return 0; return puts(city); }
FN int age(void) { int n = 0; scanf("%d", &n); return n; }
FN int note(void) { char small[32], big[64]; if (!fgets(small, sizeof small, stdin)) return 0; strcpy(big, small); return puts(big); }
int main(void) { return twin() + flawed() + age() + note(); }
