set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# add_aw_library(NAME SOURCES file... NEEDS library...)
function(add_aw_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;NEEDS")
  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PUBLIC include PRIVATE src)
  target_compile_options(${name} PRIVATE ${STRICT_WARNINGS})
  target_link_libraries(${name} PRIVATE ${arg_NEEDS})
endfunction()

# Each database driver is a library of its own, so that only those who use it link it.
file(GLOB core CONFIGURE_DEPENDS src/*/*.c)
file(GLOB sqlite CONFIGURE_DEPENDS src/sqlite/*.c)
file(GLOB postgres CONFIGURE_DEPENDS src/postgres/*.c)
list(REMOVE_ITEM core ${sqlite} ${postgres})
add_aw_library(aw SOURCES ${core}
               NEEDS deps::uv deps::llhttp deps::curl deps::crypto deps::yyjson Threads::Threads)
add_aw_library(aw-sqlite SOURCES ${sqlite} NEEDS aw deps::sqlite)
set(all aw-sqlite aw)
if(postgres)
  add_aw_library(aw-postgres SOURCES ${postgres} NEEDS aw deps::pq)
  list(PREPEND all aw-postgres)
endif()

# Our stack switch keeps no shadow stack, so the program must not be marked as if it did.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(src/loop/fiber.c PROPERTIES COMPILE_OPTIONS -fcf-protection=none)
endif()

if(AKIS_TESTS)
  file(GLOB tests CONFIGURE_DEPENDS tests/test_*.c)
  foreach(test IN LISTS tests)
    add_unit_test(${test} "${all};deps::sqlite")
  endforeach()
endif()
