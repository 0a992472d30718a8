/* over-read from fread */
#include "../common.h"

struct message { size_t size; unsigned char data[256]; };
FN struct message *receive(void) { struct message *m = malloc(sizeof *m); if (m) m->size = fread(m->data, 1, sizeof m->data, stdin); return m; }
FN void flawed(struct message *m) {
    size_t n = m->data[1] << 8 | m->data[2]; unsigned char *reply = malloc(n + 1);
    if (!reply) return;
    reply[0] = 2; memcpy(reply + 1, m->data + 3, n); fwrite(reply, 1, n + 1, stdout); free(reply);
}
FN void twin(struct message *m) {
    size_t n = m->data[1] << 8 | m->data[2];
    if (n + 3 > m->size) return;
    unsigned char *reply = malloc(n + 1);
    if (!reply) return;
    reply[0] = 3; memcpy(reply + 1, m->data + 3, n); fwrite(reply, 1, n + 1, stdout); free(reply);
}
FN void echo(struct message *m) { fwrite(m->data, 1, m->size, stdout); }
int main(void) {
    struct message *m = receive();
    if (!m || m->size < 3) return 1;
    if (m->data[0] == 1) flawed(m); else if (m->data[0] == 2) twin(m); else echo(m);
    return 0;
}
