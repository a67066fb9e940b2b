include(GNUInstallDirs)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# add_aw_library(NAME SOURCES file... [BESIDE aw] NEEDS dependency...)
# Defines NAME, which is static, and NAME-shared, from one compilation.
function(add_aw_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" BESIDE "SOURCES;NEEDS")
  add_library(${name}-objects OBJECT ${arg_SOURCES})
  target_include_directories(${name}-objects PRIVATE include src)
  target_compile_options(${name}-objects PRIVATE ${STRICT_WARNINGS} -fno-semantic-interposition)
  target_link_libraries(${name}-objects PRIVATE ${arg_NEEDS})

  add_library(${name} STATIC $<TARGET_OBJECTS:${name}-objects>)
  target_include_directories(${name} INTERFACE include)
  target_link_libraries(${name} PRIVATE ${arg_BESIDE} ${arg_NEEDS})

  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/cmake/exports.map)
  add_library(${name}-shared SHARED $<TARGET_OBJECTS:${name}-objects>)
  target_link_libraries(${name}-shared PRIVATE $<$<BOOL:${arg_BESIDE}>:aw-shared> ${arg_NEEDS})
  target_link_options(${name}-shared PRIVATE LINKER:--version-script=${exports},-Bsymbolic-functions)
  set_target_properties(${name}-shared PROPERTIES
    OUTPUT_NAME ${name} VERSION ${PROJECT_VERSION} LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  install(TARGETS ${name} ${name}-shared)
endfunction()

# Each database driver is a library of its own, so that only those who use it link it.
file(GLOB core CONFIGURE_DEPENDS src/*/*.c)
file(GLOB sqlite CONFIGURE_DEPENDS src/sqlite/*.c)
file(GLOB postgres CONFIGURE_DEPENDS src/postgres/*.c)
list(REMOVE_ITEM core ${sqlite} ${postgres})
add_aw_library(aw SOURCES ${core}
               NEEDS deps::uv deps::llhttp deps::yyjson deps::curl deps::crypto Threads::Threads)
add_aw_library(aw-sqlite SOURCES ${sqlite} BESIDE aw NEEDS deps::sqlite)
add_aw_library(aw-postgres SOURCES ${postgres} BESIDE aw NEEDS deps::pq)
include(cmake/Package.cmake)

# Our stack switch keeps no shadow stack, so the program must not be marked as if it did.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(src/loop/fiber.c PROPERTIES COMPILE_OPTIONS -fcf-protection=none)
endif()

if(AKIS_TESTS)
  file(GLOB tests CONFIGURE_DEPENDS tests/test_*.c)
  foreach(test IN LISTS tests)
    add_unit_test(${test} "aw-postgres;aw-sqlite;aw;deps::sqlite")
  endforeach()

  # For the warnings and the linter. The tests build them against an installed copy.
  file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
  add_library(aw-examples OBJECT ${examples})
  target_compile_options(aw-examples PRIVATE ${STRICT_WARNINGS})
  target_link_libraries(aw-examples PRIVATE aw deps::sqlite)

  # The portable switch; tests/library runs the same program on the others.
  add_executable(switching tests/switching.c src/loop/fiber.c)
  target_include_directories(switching PRIVATE src)
  target_compile_definitions(switching PRIVATE AW_UCONTEXT)
  add_test(NAME switching COMMAND switching)
endif()
