// Catch2 2 is only a header, so its runner is compiled here.
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
