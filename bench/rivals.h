// What the library is measured against.
#pragma once

#include "index.h"

std::string nanoflann_version(); // empty in a build without it
std::unique_ptr<Index> make_rival(Setup::Engine engine, const Scene &scene);
