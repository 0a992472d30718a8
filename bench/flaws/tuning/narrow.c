/* overflow from fgets */
#include "../common.h"

FN int fits(const char *s, size_t room) { return strlen(s) < room; }
FN int flawed(const char *s) { char b[24]; unsigned char n = strlen(s); if (n >= sizeof b) return 0; strcpy(b, s); return puts(b); }
FN int twin(const char *s) { char b[24]; if (!fits(s, sizeof b)) return 0; strcpy(b, s); return puts(b); }
FN int checked_by_caller(const char *s) { char b[24]; strcpy(b, s); return puts(b); }
FN int path(const char *s) { char b[64] = "/tmp/"; if (strlen(b) + strlen(s) + 1 > sizeof b) return 0; strcat(b, s); return puts(b); }
int main(void) {
    char *line = malloc(1000);
    while (line && fgets(line, 1000, stdin)) { flawed(line); twin(line); path(line); if (strlen(line) < 20) checked_by_caller(line); }
    return 0;
}
