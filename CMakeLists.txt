cmake_minimum_required(VERSION 3.20)
project(nembed LANGUAGES CXX)

option(NEMBED_PYTHON "Build the Python extension modules" OFF)
option(NEMBED_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)

add_compile_options(-Wall -Wextra -Wno-psabi)
if(NEMBED_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -D_GLIBCXX_ASSERTIONS -DNEMBED_UNROLL=")
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# src/bindings/module.cpp asks the processor for the same features.
set(instruction_sets baseline)
set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq -mavx512vnni)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND instruction_sets avx2 avx512)
endif()

# C++ programs link one of nembed::baseline, nembed::avx2 and nembed::avx512.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/cpu/*.cpp)
foreach(isa IN LISTS instruction_sets)
  add_library(nembed_${isa} STATIC ${kernel_sources})
  add_library(nembed::${isa} ALIAS nembed_${isa})
  target_include_directories(nembed_${isa} PUBLIC include PRIVATE src/cpu)
  target_compile_features(nembed_${isa} PUBLIC cxx_std_20)
  target_compile_options(nembed_${isa} PRIVATE ${flags_${isa}} -ffp-contract=fast -fno-math-errno
    -fno-trapping-math)
  target_link_libraries(nembed_${isa} PUBLIC Threads::Threads)
endforeach()

if(NEMBED_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)

  file(GLOB binding_sources CONFIGURE_DEPENDS src/bindings/*.cpp)
  list(FILTER binding_sources EXCLUDE REGEX "module\\.cpp$")
  add_library(bindings OBJECT ${binding_sources})
  target_include_directories(bindings PUBLIC include)
  target_link_libraries(bindings PUBLIC pybind11::module)

  foreach(isa IN LISTS instruction_sets)
    python_add_library(_${isa} MODULE WITH_SOABI src/bindings/module.cpp)
    target_compile_definitions(_${isa} PRIVATE NEMBED_MODULE=_${isa})
    target_link_libraries(_${isa} PRIVATE bindings nembed_${isa})
    install(TARGETS _${isa} DESTINATION nembed/_backends/native)
  endforeach()
  # CuPy compiles these where they run.
  install(DIRECTORY src/cuda src/shared DESTINATION nembed/_backends/cuda/src)
endif()
