cmake_minimum_required(VERSION 3.25)
project(akis VERSION 0.1.0 LANGUAGES C)

option(AKIS_TESTS "Build the tests" OFF)
set(AKIS_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2 -g) # Assertions stay on: a wrong state must not reach the disk.
endif()
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-fstack-protector-strong -fstack-clash-protection)
if(AKIS_SANITIZE)
  add_compile_options(-O1 -fsanitize=${AKIS_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${AKIS_SANITIZE})
endif()
set(STRICT_WARNINGS -Wall -Wextra -Wconversion -Wshadow -Wmissing-prototypes -Werror)

include(cmake/Dependencies.cmake)

# add_unit_test(FILE LIBRARY): one cmocka program for one source file.
function(add_unit_test file library)
  cmake_path(GET file STEM name)
  add_executable(${name} ${file})
  target_link_libraries(${name} PRIVATE ${library} deps::cmocka)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/async/tests)
  target_compile_definitions(${name} PRIVATE AKIS_ROOT="${PROJECT_SOURCE_DIR}")
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endfunction()

enable_testing()
add_subdirectory(async)
add_subdirectory(src)
add_subdirectory(bench/library)
if(AKIS_TESTS)
  file(GLOB tests CONFIGURE_DEPENDS tests/unit/test_*.c)
  foreach(test IN LISTS tests)
    add_unit_test(${test} akis_core)
  endforeach()
endif()
