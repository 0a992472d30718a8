/* overflow from fgets */
#include "../common.h"

FN char *field(char *line, const char *name) { size_t n = strlen(name); return strncmp(line, name, n) ? NULL : line + n; }
FN void flawed(const char *user, const char *host) { char to[72]; strcpy(to, "<"); strncat(to, user, 30); strcat(to, "@"); strcat(to, host); puts(to); }
FN void twin(const char *user, const char *host) { char from[72]; snprintf(from, sizeof from, "<%s@%s", user, host); puts(from); }
FN void subject(const char *text) { char *copy = malloc(strlen(text) + 10); if (copy) { strcpy(copy, "Subject: "); strcat(copy, text); puts(copy); free(copy); } }
FN void stamp(int n) { char id[24]; sprintf(id, "id-%08x", n); puts(id); }
int main(void) {
    char line[300], *value; int n = 0;
    while (fgets(line, sizeof line, stdin)) {
        if ((value = field(line, "To: "))) flawed("postmaster", value);
        else if ((value = field(line, "From: "))) twin("postmaster", value);
        else subject(line);
        stamp(n++);
    }
    return 0;
}
