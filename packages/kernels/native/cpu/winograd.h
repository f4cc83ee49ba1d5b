#pragma once

#include "cpu/ending.h"
#include "cpu/window.h"

namespace rt::kernels::RT_SET {

// It depends on the shape of one image alone, so that neither the batch nor the threads change a result.
bool SuitsWinograd(const ConvParameters& p, const Window& window);

void RunWinograd(const ConvParameters& p, const Window& window, const Ending& ending, Share share);

}  // namespace rt::kernels::RT_SET
