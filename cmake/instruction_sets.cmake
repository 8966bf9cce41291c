# The target's instruction sets, the best last, and the flags of each.
# src/cpu/runtime/processor.hpp asks the processor for the same features.

set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(APPLE AND CMAKE_OSX_ARCHITECTURES)
  set(processor "${CMAKE_OSX_ARCHITECTURES}")
endif()

# A set that adds only int8 products to its `parent_` shares all other compiled files with that.
set(instruction_sets baseline)
if(processor MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND instruction_sets avx2 avx512bw avx512)
  set(flags_avx2 -mavx2 -mfma)
  set(flags_avx512bw ${flags_avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq)
  set(flags_avx512 ${flags_avx512bw} -mavx512vnni)
  set(parent_avx512 avx512bw)
elseif(CMAKE_SYSTEM_NAME MATCHES "Linux|Darwin" AND processor MATCHES "^(aarch64|arm64)$")
  list(APPEND instruction_sets dotprod)
  set(parent_dotprod baseline)
  if(NOT APPLE)  # Apple's compiler knows that all of Apple's processors have it
    set(flags_dotprod -march=armv8.2-a+dotprod)
  endif()
endif()

# `wanted` is as NEMBED_ISAS in docs/install.md.
function(choose_instruction_sets wanted result)
  if(wanted STREQUAL "all" OR (wanted STREQUAL "best" AND CMAKE_CROSSCOMPILING))
    set(chosen ${instruction_sets})
  elseif(wanted STREQUAL "best")
    try_run(status compiled ${PROJECT_BINARY_DIR}/probe ${PROJECT_SOURCE_DIR}/cmake/probe.cpp
      RUN_OUTPUT_VARIABLE runs)
    if(NOT compiled OR NOT status EQUAL 0)
      message(FATAL_ERROR "Could not ask the processor what it runs. Set NEMBED_ISAS=all.")
    endif()
    list(GET runs -1 chosen)
  else()
    string(REPLACE "," ";" chosen "${wanted}")
  endif()
  foreach(isa IN LISTS chosen)
    if(NOT isa IN_LIST instruction_sets)
      list(JOIN instruction_sets ", " known)
      message(FATAL_ERROR "NEMBED_ISAS names '${isa}'. It takes all, best, or some of ${known}.")
    endif()
  endforeach()
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()
