#pragma once

#ifndef SPATIALI_JOINED
/* Before the join, every kernel gets the scalar operations. */
#define SPATIALI_WIDTH 1
#define SPATIALI_SCALAR(name) spatiali_##name
#endif /* SPATIALI_JOINED */

#if SPATIALI_WIDTH == 1
#include "kernels/isa/scalar.h"
#elif SPATIALI_WIDTH == 4
#include "kernels/isa/simd128.h"
#elif SPATIALI_WIDTH == 8
#include "kernels/isa/avx2.h"
#else
#include "kernels/isa/avx512.h"
#endif
