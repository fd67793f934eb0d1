/* The vector operations and kernels of spatial. Keep this file beside spatial.h, whose licence it shares.
 *
 * spatial.h includes it once for each backend, with SPATIALI_WIDTH set to the number of lanes. A backend
 * supplies the operations; the kernels are written once, over those. Included by itself, it is empty.
 */
#ifdef SPATIALI_WIDTH

#include "simd/names.h"

#if SPATIALI_WIDTH == 1
#include "simd/scalar.h"
#elif SPATIALI_WIDTH == 4
#include "simd/simd128.h"
#elif SPATIALI_WIDTH == 8
#include "simd/avx2.h"
#else
#include "simd/avx512.h"
#endif

#include "simd/candidates.h"
#include "simd/boxes.h"
#include "simd/scan.h"
#include "simd/rank.h"
#include "simd/group.h"
#include "simd/records.h"

#undef SPATIALI_KERNEL
#undef SPATIALI_OP
#undef SPATIALI_NAME
#undef SPATIALI_WIDTH

#endif /* SPATIALI_WIDTH */
