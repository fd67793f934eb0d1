/* Boids with a field of view, hunted by predators. flock.c holds all that concerns spatial. */
#include "common.h"
#include "window.h"

#include <string.h>

#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb_image_write.h>

static const char usage[] = "Usage: ./dev boids [--png FILE] [--count N] [--frames N] [--scalar]\n"
                            "  --png FILE  write the last frame to a picture, and open no window\n"
                            "  --count N   boids in the flock (100000)\n"
                            "  --frames N  stop after N frames (500 for a picture)\n"
                            "  --scalar    start on the scalar backend; in the window, Space switches\n";

enum { PICTURE_FRAMES = 500, EXPOSED_FRAMES = 24, MAX_NUMBER = 10000000, EXIT_USAGE = 2 };

static bool write_picture(flock *world, canvas *picture, uint32_t frames, const char *path) {
    double total = 0;
    while (world->frame < frames) {
        flock_step(world);
        total += world->query_milliseconds;
        if (frames - world->frame < EXPOSED_FRAMES) canvas_draw(picture, world);
    }
    printf("%u boids, %u frames on %s: queries took %.1f ms a frame\n", world->prey.count, frames,
           spatial_backend_name(spatial_get_backend(world->prey.grid)), total / frames);
    if (stbi_write_png(path, WORLD_WIDTH, WORLD_HEIGHT, 3, picture->pixels, CANVAS_ROW_BYTES)) return true;
    perror(path);
    return false;
}

static uint32_t parse_count(const char *option, const char *text) {
    char *end;
    const long value = strtol(text, &end, 10);
    if (!*end && value >= 1 && value <= MAX_NUMBER) return (uint32_t)value;
    fprintf(stderr, "boids: %s takes a whole number from 1 to %d, not \"%s\"\n", option, MAX_NUMBER, text);
    exit(EXIT_USAGE);
}

int main(int argc, char **argv) {
    const char *path = NULL;
    uint32_t count = 100000, frames = 0;
    spatial_backend backend = SPATIAL_BACKEND_AUTO;
    for (int i = 1; i < argc; i++) {
        const char *option = argv[i];
        if (strcmp(option, "--scalar") == 0) {
            backend = SPATIAL_BACKEND_SCALAR;
        } else if (strcmp(option, "--png") == 0 && i + 1 < argc) {
            path = argv[++i];
        } else if (strcmp(option, "--count") == 0 && i + 1 < argc) {
            count = parse_count(option, argv[++i]);
        } else if (strcmp(option, "--frames") == 0 && i + 1 < argc) {
            frames = parse_count(option, argv[++i]);
        } else {
            const bool help = strcmp(option, "--help") == 0;
            fputs(usage, help ? stdout : stderr);
            return help ? EXIT_SUCCESS : EXIT_USAGE;
        }
    }

    flock world = flock_create(count, backend);
    canvas *picture = allocate_zeroed(1, sizeof(canvas));
    const bool done = path ? write_picture(&world, picture, frames ? frames : PICTURE_FRAMES, path)
                           : window_run(&world, picture, frames);
    free(picture);
    flock_destroy(&world);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
