#pragma once

// Every op as a plain function, which appends primitives. `call` in decomp/rules.h appends an op whole, by
// its name in Paddle. Several of those names may share a function: conv1d, conv2d and conv3d are all `conv`.

#include "decomp/activations.h"
#include "decomp/axes.h"
#include "decomp/broadcast.h"
#include "decomp/elementwise.h"
#include "decomp/gradients.h"
#include "decomp/indexing.h"
#include "decomp/layers.h"
#include "decomp/linalg.h"
#include "decomp/quantization.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "decomp/signal.h"
#include "decomp/spatial.h"
#include "decomp/subscript.h"
#include "ir/found_dims.h"
