/* command from getenv */
#include "../common.h"

FN int is_host(const char *s) { for (; *s; s++) if (!isalnum((unsigned char)*s) && *s != '.') return 0; return 1; }
FN int flawed(const char *host) { char c[128]; snprintf(c, sizeof c, "ping -c 1 %s", host); return system(c); }
FN int twin(const char *host) { char c[128]; if (!is_host(host)) return -1; snprintf(c, sizeof c, "traceroute %s", host); return system(c); }
FN int pause_for(const char *seconds) { char c[32]; snprintf(c, sizeof c, "sleep %d", atoi(seconds)); return system(c); }
FN int uptime(void) { FILE *f = popen("uptime", "r"); return f ? pclose(f) : -1; }
FN const char *setting(const char *name) { const char *v = getenv(name); return v ? v : "localhost"; }
int main(void) {
    const char *host = setting("HOST");
    uptime(); pause_for(setting("DELAY"));
    return twin(host) + flawed(host);
}
