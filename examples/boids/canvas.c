#include "canvas.h"

#include <math.h>

static const float afterglow = 0.72f; /* the share of light that outlives a frame: more gives longer trails */

/* Shares the light among the four nearest pixels. The point may lie up to a world's width outside. */
static void add_light(canvas *picture, float x, float y, const float color[3], float strength) {
    const int left = (int)(x + WORLD_WIDTH), top = (int)(y + WORLD_HEIGHT);
    const float across = x + WORLD_WIDTH - (float)left, down = y + WORLD_HEIGHT - (float)top;
    for (int row = 0; row < 2; row++) {
        for (int column = 0; column < 2; column++) {
            const float share = strength * (column ? across : 1 - across) * (row ? down : 1 - down);
            float *light = picture->light[(top + row) % WORLD_HEIGHT][(left + column) % WORLD_WIDTH];
            for (int channel = 0; channel < 3; channel++) light[channel] += share * color[channel];
        }
    }
}

/* Teal when climbing, blue when level, violet when diving, and amber in fright. The largest stand out. */
static void draw_prey(canvas *picture, const boid *prey) {
    static const float level[3] = {0.04f, 0.30f, 1}, climbing[3] = {0.03f, 0.95f, 0.62f}, diving[3] = {0.45f, 0.11f, 1},
                       afraid[3] = {2.2f, 0.62f, 0.08f};
    const float *sloping = prey->vy < 0 ? climbing : diving;
    const float slope = prey->vy * prey->vy / (prey->vx * prey->vx + prey->vy * prey->vy + 1e-6f);
    float color[3];
    for (int channel = 0; channel < 3; channel++) {
        const float calm = level[channel] + slope * (sloping[channel] - level[channel]);
        color[channel] = calm + prey->fear * (afraid[channel] - calm);
    }
    add_light(picture, prey->x, prey->y, color, 0.125f / (1.035f - prey->size));
}

static float clamp_fraction(float value) { return value < 0 ? 0 : value > 1 ? 1 : value; }

static void paint(uint8_t pixel[3], const float color[3], float opacity) {
    for (int channel = 0; channel < 3; channel++)
        pixel[channel] = (uint8_t)((float)pixel[channel] + opacity * (color[channel] - (float)pixel[channel]));
}

/* A dart and its field of view, painted over the exposure so that they stay sharp. */
static void paint_predator(canvas *picture, const boid *predator) {
    static const float beam[3] = {255, 120, 70}, body[3] = {255, 244, 230};
    const float speed = hypotf(predator->vx, predator->vy), ux = predator->vx / speed, uy = predator->vy / speed;
    const float half_angle = PREDATOR_FOV_DEGREES * 3.1415927f / 360, sine = sinf(half_angle),
                cosine = cosf(half_angle);
    const int reach = (int)PREDATOR_SIGHT, center_x = (int)predator->x, center_y = (int)predator->y;
    for (int y = center_y - reach; y <= center_y + reach; y++) {
        for (int x = center_x - reach; x <= center_x + reach; x++) {
            const float dx = (float)x - predator->x, dy = (float)y - predator->y;
            const float ahead = dx * ux + dy * uy, aside = fabsf(dy * ux - dx * uy);
            const float in_view = clamp_fraction(ahead * sine - aside * cosine);
            const float fade = clamp_fraction(1 - sqrtf(dx * dx + dy * dy) / PREDATOR_SIGHT);
            const float in_body =
                clamp_fraction(0.42f * (5 - ahead) - aside) * clamp_fraction(ahead + 9 + 0.7f * aside);
            uint8_t *pixel = picture->pixels[(y + WORLD_HEIGHT) % WORLD_HEIGHT][(x + WORLD_WIDTH) % WORLD_WIDTH];
            if (in_view > 0) paint(pixel, beam, 0.5f * in_view * fade * fade);
            if (in_body > 0) paint(pixel, body, in_body);
        }
    }
}

void canvas_draw(canvas *picture, const flock *world) {
    static const float night[3] = {0.0006f, 0.0012f, 0.005f};
    for (uint32_t i = 0; i < world->prey.count; i++) draw_prey(picture, &world->prey.boids[i]);

#pragma omp parallel for
    for (int y = 0; y < WORLD_HEIGHT; y++) {
        for (int x = 0; x < WORLD_WIDTH; x++) {
            for (int channel = 0; channel < 3; channel++) {
                float *light = &picture->light[y][x][channel];
                picture->pixels[y][x][channel] = (uint8_t)(255 * sqrtf(*light / (1 + *light)));
                *light = night[channel] + afterglow * (*light - night[channel]);
            }
        }
    }
    for (uint32_t i = 0; i < world->predators.count; i++) paint_predator(picture, &world->predators.boids[i]);
}
