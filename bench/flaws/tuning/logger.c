/* format from fgets */
#include "../common.h"

FN void say(const char *format, ...) { va_list a; va_start(a, format); vfprintf(stderr, format, a); va_end(a); }
FN void flawed(const char *user) { char b[128]; snprintf(b, sizeof b, "login by %s\n", user); say(b); }
FN void twin(const char *user) { char b[128]; snprintf(b, sizeof b, "logout by %s\n", user); say("%s", b); }
FN void count(int n) { printf(n == 1 ? "%d line\n" : "%d lines\n", n); }
FN void row(const char *format, int n) { printf(format, n); }
int main(void) {
    char line[100]; int n = 0;
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = 0;
        if (line[0] == '+') flawed(line + 1); else twin(line + 1);
        row("%4d\n", ++n);
    }
    count(n); row("total %d\n", n); say("done\n");
    return 0;
}
