// Two modules: a least-recently-used cache of prices, and the tariff that computes them.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

struct Entry {
    Entry *newer, *older;
    char key[24];
    double price;
    uint32_t hits;
};

class Cache {
    Entry *newest = nullptr, *oldest = nullptr;
    uint32_t count = 0, capacity;
    uint64_t misses = 0;

    KEEP void unlink(Entry *entry) {
        (entry->newer ? entry->newer->older : newest) = entry->older;
        (entry->older ? entry->older->newer : oldest) = entry->newer;
        count--;
    }
    KEEP void push(Entry *entry) {
        entry->newer = nullptr;
        entry->older = newest;
        (newest ? newest->newer : oldest) = entry;
        newest = entry;
        count++;
    }

public:
    KEEP explicit Cache(uint32_t limit) : capacity(limit) {}
    KEEP Entry *find(const char *key) {
        for (Entry *entry = newest; entry; entry = entry->older)
            if (!strcmp(entry->key, key)) {
                unlink(entry);
                push(entry);
                entry->hits++;
                return entry;
            }
        misses++;
        return nullptr;
    }
    KEEP Entry *insert(const char *key, double price) {
        if (count == capacity) {
            Entry *victim = oldest;
            unlink(victim);
            free(victim);
        }
        Entry *entry = static_cast<Entry *>(calloc(1, sizeof(Entry)));
        strncpy(entry->key, key, sizeof entry->key - 1);
        entry->price = price;
        push(entry);
        return entry;
    }
    KEEP void print() const {
        printf("%u/%u used, %lu misses\n", count, capacity, misses);
        for (Entry *entry = newest; entry; entry = entry->older)
            printf("%s %.2f x%u\n", entry->key, entry->price, entry->hits);
    }
};

struct Tariff {
    virtual double price(const char *item) const = 0;
};
struct Flat : Tariff {
    double price(const char *) const override { return 4.5; }
};
struct ByLength : Tariff {
    double price(const char *item) const override { return 0.75 * strlen(item); }
};

KEEP static const Tariff *choose_tariff() {
    static const Flat flat;
    static const ByLength by_length;
    return getenv("DEPOT_FLAT") ? static_cast<const Tariff *>(&flat) : &by_length;
}

int main(int count, char **arguments) {
    if (count < 3 || atoi(arguments[1]) < 1) return fputs("usage: depot SIZE ITEM...\n", stderr), 2;
    Cache cache(atoi(arguments[1]));
    const Tariff *tariff = choose_tariff();
    for (int i = 2; i < count; i++)
        if (!cache.find(arguments[i])) cache.insert(arguments[i], tariff->price(arguments[i]));
    cache.print();
}
