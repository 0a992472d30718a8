/* index from fgets */
#include "../common.h"

struct board { int moves; char cells[64]; };
FN struct board *fresh(void) { struct board *b = malloc(sizeof *b); if (!b) exit(1); memset(b, '.', sizeof *b); b->moves = 0; return b; }
FN void flawed(struct board *b, const char *text) { int row = atoi(text), column = atoi(text + 2); if (row < 0 || row > 7) return; b->cells[row * 8 + column] = 'x'; b->moves++; }
FN void twin(struct board *b, const char *text) { unsigned row = atoi(text), column = atoi(text + 2); if (row > 7 || column > 7) return; b->cells[row * 8 + column] = 'o'; b->moves++; }
FN void draw(const struct board *b) { char row[9] = ""; for (int r = 0; r < 8; r++) { memcpy(row, b->cells + r * 8, 8); puts(row); } }
int main(void) {
    struct board *b = fresh(); char line[32];
    while (fgets(line, sizeof line, stdin)) { if (b->moves & 1) twin(b, line); else flawed(b, line); draw(b); }
    return 0;
}
