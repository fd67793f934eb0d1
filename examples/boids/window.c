#include "window.h"

#define SDL_MAIN_HANDLED
#include <SDL.h>
#include <stb_easy_font.h>
#include <stdio.h>

/* False when the user wants to leave. */
static bool handle_events(flock *world) {
    for (SDL_Event event; SDL_PollEvent(&event);) {
        if (event.type == SDL_QUIT) return false;
        if (event.type != SDL_KEYDOWN || event.key.repeat) continue;
        if (event.key.keysym.sym == SDLK_ESCAPE) return false;
        if (event.key.keysym.sym != SDLK_SPACE) continue;
        const bool scalar = spatial_get_backend(world->prey.grid) == SPATIAL_BACKEND_SCALAR;
        flock_set_backend(world, scalar ? SPATIAL_BACKEND_AUTO : SPATIAL_BACKEND_SCALAR);
    }
    return true;
}

static void draw_caption(SDL_Renderer *renderer, char *text) {
    static struct {
        float x, y, z;
        uint8_t color[4];
    } quads[1024][4];
    const float zoom = 2, margin = 10;
    const int count = stb_easy_font_print(0, 0, text, NULL, quads, sizeof quads);
    SDL_SetRenderDrawColor(renderer, 4, 6, 16, 255);
    SDL_RenderFillRectF(renderer, &(SDL_FRect){0, 0, zoom * (float)stb_easy_font_width(text) + 2 * margin, 36});
    SDL_SetRenderDrawColor(renderer, 235, 240, 255, 255);
    for (int i = 0; i < count; i++) {
        const float x = quads[i][0].x, y = quads[i][0].y, width = quads[i][2].x - x, height = quads[i][2].y - y;
        SDL_RenderFillRectF(renderer, &(SDL_FRect){margin + zoom * x, margin + zoom * y, zoom * width, zoom * height});
    }
}

static void fly(SDL_Window *window, SDL_Renderer *renderer, SDL_Texture *texture, flock *world, canvas *picture,
                uint32_t frames) {
    char caption[128] = "";
    while ((frames == 0 || world->frame < frames) && handle_events(world)) {
        flock_step(world);
        canvas_draw(picture, world);
        if (world->frame % 8 == 1) { /* slowly enough to read */
            snprintf(caption, sizeof caption, "%u boids | %s | queries %.1f ms | Space: scalar or SIMD | Esc: quit",
                     world->prey.count, spatial_backend_name(spatial_get_backend(world->prey.grid)),
                     world->query_milliseconds);
            SDL_SetWindowTitle(window, caption);
        }
        SDL_UpdateTexture(texture, NULL, picture->pixels, CANVAS_ROW_BYTES);
        SDL_SetRenderDrawColor(renderer, 0, 0, 0, 255);
        SDL_RenderClear(renderer);
        SDL_RenderCopy(renderer, texture, NULL, NULL);
        draw_caption(renderer, caption);
        SDL_RenderPresent(renderer);
    }
}

/* With no display, SDL falls back to a driver that shows nothing, and the window could never be closed. */
static bool start_video(void) {
    SDL_SetMainReady();
    if (SDL_Init(SDL_INIT_VIDEO) != 0) return false;
    const char *driver = SDL_GetCurrentVideoDriver();
    if (SDL_strcmp(driver, "offscreen") != 0 && SDL_strcmp(driver, "dummy") != 0) return true;
    SDL_SetError("there is no display");
    return false;
}

bool window_run(flock *world, canvas *picture, uint32_t frames) {
    SDL_Window *window = NULL;
    SDL_Renderer *renderer = NULL;
    SDL_Texture *texture = NULL;
    SDL_SetHint(SDL_HINT_RENDER_VSYNC, "1");
    SDL_SetHint(SDL_HINT_RENDER_SCALE_QUALITY, "linear");
    if (start_video() &&
        SDL_CreateWindowAndRenderer(WORLD_WIDTH, WORLD_HEIGHT, SDL_WINDOW_RESIZABLE, &window, &renderer) == 0) {
        SDL_RenderSetLogicalSize(renderer, WORLD_WIDTH, WORLD_HEIGHT);
        texture =
            SDL_CreateTexture(renderer, SDL_PIXELFORMAT_RGB24, SDL_TEXTUREACCESS_STREAMING, WORLD_WIDTH, WORLD_HEIGHT);
    }
    const bool opened = texture != NULL;
    if (opened) {
        fly(window, renderer, texture, world, picture, frames);
    } else {
        fprintf(stderr, "boids: cannot open a window (%s); --png FILE needs none\n", SDL_GetError());
    }
    if (renderer) SDL_DestroyRenderer(renderer);
    if (window) SDL_DestroyWindow(window);
    SDL_Quit();
    return opened;
}
