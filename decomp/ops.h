#pragma once

// Every op as a plain function, which appends primitives. `call` in decomp/rules.h appends the op whole.

#include "decomp/activations.h"
#include "decomp/arithmetic.h"
#include "decomp/axes.h"
#include "decomp/broadcast.h"
#include "decomp/channel_norms.h"
#include "decomp/dropout.h"
#include "decomp/elementwise.h"
#include "decomp/grids.h"
#include "decomp/linalg.h"
#include "decomp/logsumexp.h"
#include "decomp/lookup.h"
#include "decomp/losses.h"
#include "decomp/normalization.h"
#include "decomp/rectifiers.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "decomp/vector_norms.h"
