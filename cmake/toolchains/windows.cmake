# Windows by Clang ($CLANG), with MinGW's libraries. MinGW's GCC misaligns AVX vectors on the stack.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_CXX_COMPILER $ENV{CLANG})
set(CMAKE_CXX_COMPILER_TARGET x86_64-w64-mingw32)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)

execute_process(COMMAND x86_64-w64-mingw32-g++-posix -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
cmake_path(GET libgcc PARENT_PATH gcc)
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES ${gcc}/include/c++ ${gcc}/include/c++/x86_64-w64-mingw32)
# That libstdc++ was built with emulated thread-local storage, and calls what it deprecates itself.
set(CMAKE_CXX_FLAGS_INIT "-nostdinc++ -femulated-tls -pthread -Wno-deprecated-declarations")
foreach(kind EXE MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld -static -L${gcc}")
endforeach()
