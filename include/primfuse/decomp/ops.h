#pragma once

// Every op as a plain function, which appends primitives. `call` in decomp/rules.h appends the op whole.

#include "decomp/axes.h"
#include "decomp/broadcast.h"
#include "decomp/elementwise/activations.h"
#include "decomp/elementwise/arithmetic.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/elementwise/rectifiers.h"
#include "decomp/indexing/lookup.h"
#include "decomp/layers/channel_norms.h"
#include "decomp/layers/dropout.h"
#include "decomp/layers/losses.h"
#include "decomp/layers/normalization.h"
#include "decomp/linalg/linalg.h"
#include "decomp/reductions/logsumexp.h"
#include "decomp/reductions/reductions.h"
#include "decomp/reductions/vector_norms.h"
#include "decomp/shapes/grids.h"
#include "decomp/shapes/shapes.h"
