// Prints the instruction sets that this processor runs, as a CMake list.
#include <cstdio>

#include "../src/cpu/runtime/processor.hpp"

int main() { std::fputs(nembed::supported_instruction_sets(), stdout); }
