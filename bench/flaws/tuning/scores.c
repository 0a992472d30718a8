/* index from scanf */
#include "../common.h"

int scores[16], counts[256], ring[8];
FN void flawed(int slot, int value) { if (slot < 16) scores[slot] = value; }
FN void twin(int slot, int value) { if (slot >= 0 && slot < 16) scores[slot] += value; }
FN void tally(int value) { counts[value & 255]++; }
FN void remember(unsigned turn, int value) { ring[turn % 8] = value; }
FN int total(void) { int s = 0; for (int i = 0; i < 16; i++) s += scores[i]; return s; }
int main(void) {
    int op, slot, value;
    while (scanf("%d %d %d", &op, &slot, &value) == 3) {
        if (op) flawed(slot, value); else twin(slot, value);
        tally(value); remember(slot, value);
    }
    return total();
}
