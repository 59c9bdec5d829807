/* Times libmemcached's own selection: libmemcached_place KEYS SERVERS DISTRIBUTION */

#include <libmemcached/memcached.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_KEYS = 2000000, WIDTH = 32 };

static char keys[MOST_KEYS][WIDTH];
static unsigned char lengths[MOST_KEYS];
static uint32_t owners[MOST_KEYS];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int count, char **words) {
    if (count != 4) return 2;
    FILE *file = fopen(words[1], "r");
    size_t total = 0;
    while (file && total < MOST_KEYS && fgets(keys[total], WIDTH, file)) {
        lengths[total] = strcspn(keys[total], "\n");
        total++;
    }
    memcached_st *client = memcached_create(NULL);
    if (!strcmp(words[3], "ketama-weighted"))
        memcached_behavior_set(client, MEMCACHED_BEHAVIOR_KETAMA_WEIGHTED, 1);
    if (!strcmp(words[3], "consistent"))
        memcached_behavior_set(client, MEMCACHED_BEHAVIOR_KETAMA, 1);
    for (char *host = strtok(words[2], ","); host; host = strtok(NULL, ","))
        memcached_server_add(client, host, 11211);

    memset(owners, 1, sizeof owners);
    double started = now();
    for (size_t key = 0; key < total; key++)
        owners[key] = memcached_generate_hash(client, keys[key], lengths[key]);
    printf("{\"seconds\": %.9f, \"answer\": [", now() - started);
    for (size_t key = 0; key < total; key++) printf(key ? ",%u" : "%u", owners[key]);
    puts("]}");
    return 0;
}
